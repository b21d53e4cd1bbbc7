// The OHIF extension. OHIF imports this file by its address, so there is nothing to build.
/** @import { Ohif } from "./types.js" */
import { holdToOurScale } from "./calipers.js";
import { html } from "./dom.js";
import { mountOverlay } from "./overlay.js";
import { createPanel } from "./panel.js";
import { Session } from "./session.js";
import { until, Viewer } from "./viewer.js";

const PANEL = "cinelabel.panelModule.cinelabel";

/** @type {HTMLElement | undefined} One for the page's life, so that edits outlast a change of study. */
let panel;
/** @type {Viewer | undefined} */
let viewer;

/** @param {HTMLElement | null} host */
const attach = (host) => void (panel && host?.append(panel));

/** OHIF does not share its React, so this is the element that React 18 would make for a div with a ref. */
const component = () => ({ $$typeof: Symbol.for("react.element"), type: "div", key: null, ref: attach, props: HOST });
const HOST = { style: { height: "100%", minHeight: 0, overflowY: "auto" } };

export default {
  id: "cinelabel",

  getPanelModule: () => [
    { name: "cinelabel", iconName: "tab-4d", iconLabel: "cinelabel", label: "cinelabel", component },
  ],

  /** @param {Ohif} managers */
  onModeEnter({ servicesManager, commandsManager }) {
    const { services } = servicesManager;
    if (!panel) {
      document.head.append(
        html("link", { rel: "stylesheet", crossOrigin: "anonymous", href: new URL("panel.css", import.meta.url).href }),
      );
      viewer = new Viewer(services, commandsManager, Reflect.get(window, "extensionManager"));
      const session = new Session(viewer);
      holdToOurScale(session.cines);
      mountOverlay(session);
      panel = createPanel(session);
      void session.connect();
    }
    services.panelService.addPanel("right", PANEL);
    // On a study with no ultrasound it stays out of the way.
    const show = () => services.panelService.activatePanel(PANEL, true);
    until(() => viewer?.shown).then(show, () => {});
  },
};
