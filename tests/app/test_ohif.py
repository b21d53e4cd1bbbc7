"""The panel in real Chromium: in the OHIF that we serve over a folder, and in a site's OHIF over Orthanc.

Loading OHIF is slow, so the tests of each viewer share one page, and each labels under a name of its own.
"""

import math
import re
import shutil
from io import BytesIO

import numpy as np
import pydicom
import pytest
from PIL import Image
from playwright.sync_api import expect

from browser import VIEWPORT, Reader, site_ohif
from helpers import Server, make_app, run
from orthanc import Orthanc

TOKEN = "a secret"
SAVES = "**/datastore/labels*"
NEAR, FAR = (30, 20), (34, 40)


@pytest.fixture(scope="module")
def served(clinic, tmp_path_factory):
    """With a token, which the browser is asked for as a password."""
    folder = tmp_path_factory.mktemp("served")
    studies = shutil.copytree(clinic[0], folder / "studies")
    (studies / "cut.dcm").write_bytes((studies / "strip.dcm").read_bytes()[:-9000])
    server = Server(make_app(folder / "app", clinic[1]), studies, env={"CINELABEL_TOKEN": TOKEN})
    server.http.headers["authorization"] = f"Bearer {TOKEN}"
    with server:
        server.viewer = f"http://127.0.0.1:{server.port}/ohif"
        yield server


@pytest.fixture(scope="module")
def site(clinic, tmp_path_factory):
    with Orthanc(tmp_path_factory.mktemp("orthanc")) as pacs, site_ohif(pacs) as ohif:
        pacs.add(*clinic[0].glob("*.dcm"))
        origin = f"http://127.0.0.1:{ohif.server_port}"
        app = make_app(tmp_path_factory.mktemp("site") / "app", clinic[1])
        with Server(app, pacs.root, env={"CINELABEL_ORIGINS": origin}) as server:
            ohif.cinelabel, server.viewer, server.pacs = f"http://127.0.0.1:{server.port}", origin, pacs
            yield server


@pytest.fixture(scope="module")
def pages():
    return {}


@pytest.fixture
def reader(request, browser, clinic, pages):
    server = request.getfixturevalue(which := getattr(request, "param", "served"))

    def cine(name):
        if name.endswith(".dcm"):
            return server.get("/datastore/instance", uid=pydicom.dcmread(clinic[0] / name).SOPInstanceUID)
        return server.get("/datastore/image/info", image=server.ids()[name])

    def begin(name, task, rater):
        reader.switch((found := cine(name))["file"], rater, task)
        return found

    if which not in pages:
        pages[which] = Reader(browser, server.viewer, server, http_credentials={"username": "", "password": TOKEN})
        pages[which].open(cine("synthetic_beat_203.dcm"))
    reader, failed = pages[which], request.session.testsfailed
    reader.cine, reader.begin = cine, begin
    yield reader
    if reader.faults or request.session.testsfailed > failed:
        pages.pop(which).page.context.close()
    assert not reader.faults, "\n".join(reader.faults)


both = pytest.mark.parametrize("reader", ["served", "site"], indirect=True)


def number(text):
    value, unit = re.match(r"([\d.]+) (\w+)", text).groups()
    return float(value), unit


def reports(server, cine):
    """The study's reports, over DICOMweb."""
    root = f"/dicom-web/studies/{cine['viewer']['study']}/series"
    uids = [one["0020000E"]["Value"][0] for one in server.get(root) if one["00080060"]["Value"] == ["SR"]]
    return [pydicom.Dataset.from_json(one) for uid in uids for one in server.get(f"{root}/{uid}/metadata")]


def stated(report):
    (value,) = (one.value for one in report.iterall() if one.keyword == "NumericValue")
    return float(value)


def stored(reader, cine, rater):
    return [one for one in reader.server.stored(cine["id"]) if one["rater"] == rater]


@both
def test_measure_correct_and_report_on_pixels_that_are_not_square(reader):
    cine, server = reader.begin("wide.dcm", "gap", "Ada"), reader.server
    result = server.infer("gap", cine["id"]).json()
    length, value = result["measurements"]["length"], reader.panel.get_by_label("length")
    reader.press("m")
    reader.at_frame(result["frame"])
    assert number(value.text_content()) == (pytest.approx(length["value"], abs=0.051), "mm")
    expect(reader.panel).to_contain_text("90%: {:.1f} to {:.1f}".format(*length["interval"]))

    handle, target = reader.middle("[data-landmark=anterior]"), np.add(result["landmarks"]["anterior"], (7.3, -4.6))
    assert handle == pytest.approx(reader.on_screen(result["landmarks"]["anterior"]), abs=1)
    reader.drag(handle, reader.on_screen(target))
    reader.press("m")  # the edit outlasts it
    reader.press("a")
    (label,) = stored(reader, cine, "Ada")
    assert (label["frame"], label["accepted"]) == (result["frame"], False)
    assert label["landmarks"]["anterior"] == pytest.approx(target, abs=0.2)
    assert label["landmarks"]["posterior"] == pytest.approx(result["landmarks"]["posterior"], abs=0.01)
    truth = math.hypot(*np.subtract(*label["landmarks"].values()) * (0.8, 1.0))
    assert number(value.text_content())[0] == pytest.approx(truth, abs=0.051)

    with reader.page.expect_download() as download:
        reader.click("Download")
    assert stated(pydicom.dcmread(download.value.path())) == pytest.approx(truth, abs=0.01)
    assert not reports(server, cine)
    for name in ("ada", "Ada"):
        reader.type("Rater", name)
        reader.click("Save report")
    listed = reader.panel.get_by_role("list", name="Reports").get_by_role("listitem")
    said = f"length {truth:.1f} mm, frame {result['frame'] + 1}Ada, 20.*"
    expect(listed).to_have_text([re.compile(said + "It stands"), re.compile(said + "Replaced")])
    listed.last.get_by_role("button", name="Withdraw").click()
    reader.answer("Withdraw the report of Ada", "Enter")
    expect(listed).to_have_count(1)
    (report,) = reports(server, cine)
    assert (stated(report), report.VerificationFlag) == (pytest.approx(truth, abs=0.01), "VERIFIED")
    reader.go(0)
    reader.click("Show")
    reader.at_frame(result["frame"])
    expect(reader.page.locator(".cinelabel-overlay")).to_contain_text(re.compile(f"Report of Ada.*{truth:.1f} mm"))
    if hasattr(server, "pacs"):
        in_pacs = server.pacs.count()
        reader.click("Send to PACS")
        assert server.pacs.count() == in_pacs + 1
    else:
        across, down = np.abs(np.subtract(reader.on_screen((10, 10)), reader.on_screen((0, 0))))
        assert across / down == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize("reader", ["site"], indirect=True)
def test_a_sites_ohif_opens_our_report_as_its_own_caliper(reader):
    cine, points = reader.cine("synthetic_beat_202.dcm"), {"anterior": (10, 10), "posterior": (40, 50)}
    body = {"task": "gap", "rater": "Ada", "frame": 9, "landmarks": points}
    report = reader.server.http.post("/reports/", params={"image": cine["id"]}, json=body).json()["report"]
    reader.server.http.post(f"/reports/{report}/send").raise_for_status()
    reader.open(cine)
    reader.page.locator("[data-cy=study-browser-thumbnail-no-image]").first.dblclick()
    reader.page.get_by_role("button", name="Yes", exact=True).click()
    reader.page.wait_for_function(f"{VIEWPORT}?.getCornerstoneImage()?.imageId.endsWith('/frames/10')")
    expect(reader.page.locator("svg.svg-layer")).to_contain_text(" mm")
    assert [(one["length"], one["unit"]) for one in reader.ohif_lengths()] == [(pytest.approx(60, abs=0.05), "mm")]
    reader.show_panel()


@both
def test_each_frame_keeps_its_label_and_nothing_is_lost_unasked(reader):
    cine = reader.begin("synthetic_beat_200.dcm", "gap", "Hedy")
    for frame in (14, 24):
        reader.go(frame)
        reader.click("Place anterior")
        reader.place(NEAR)
        reader.page.keyboard.press("a")
        reader.answer("has no posterior", "Escape")
        reader.place(FAR)
        reader.press("a")
    assert [one["frame"] for one in stored(reader, cine, "Hedy")] == [14, 24]

    reader.page.keyboard.press("x")
    expect(reader.page.get_by_role("dialog")).to_be_visible()
    reader.page.keyboard.press("s")  # behind the dialog
    reader.answer("Frame 15; Frame 25", "Enter")
    assert [one["nothing"] for one in stored(reader, cine, "Hedy")] == [True]
    reader.labels("Nothing to labelsaved")
    reader.press("u")
    reader.press("a")
    reader.labels("Frame 15saved", "Frame 25saved")

    reader.go(24)
    reader.drag(reader.middle("[data-landmark=anterior]"), reader.on_screen((20, 20)))
    reader.press("s")
    reader.begin("synthetic_beat_201.dcm", None, "HEDY")
    expect(reader.panel).to_contain_text(f"Not saved yet:{cine['file']}")
    reader.press("b")
    reader.at_frame(14)
    reader.labels("Frame 15saved", "Frame 25not saved", "Skippedsaved")
    reader.click("Discard my edits")
    reader.click("Withdraw")
    assert [one["frame"] for one in stored(reader, cine, "Hedy")] == [24]


def test_delayed_cut_and_hanging_saves(reader):
    cine, page, held = reader.begin("synthetic_beat_202.dcm", "gap", "Joan"), reader.page, []
    reader.click("Place anterior")
    reader.place(NEAR, FAR)
    page.route(SAVES, lambda route: (route.fetch(), route.abort()), times=1)
    reader.press("a")
    expect(reader.status).to_contain_text("Not saved.")
    reader.forgive("ERR_FAILED")
    reader.press("a")
    assert len(reader.server.get("/datastore/history", image=cine["id"])) == 1

    def drag_and_save(point):
        reader.drag(reader.middle("[data-landmark=anterior]"), reader.on_screen(point))
        page.route(SAVES, lambda route: held.append(route), times=1)
        with page.expect_request(SAVES):
            page.keyboard.press("a")

    drag_and_save((20, 20))
    reader.drag(reader.middle("[data-landmark=anterior]"), reader.on_screen((10, 20)))
    held.pop().continue_()
    expect(reader.status).to_contain_text("meanwhile is not saved")
    reader.labels("Frame 1not saved")
    assert stored(reader, cine, "Joan")[0]["landmarks"]["anterior"] == pytest.approx((20, 20), abs=0.2)

    drag_and_save((15, 25))
    reader.go(3)  # the panel works on
    reader.press("Escape")
    expect(reader.status).to_contain_text("Not saved.")
    page.once("dialog", lambda leaving: leaving.accept())
    page.reload()
    reader.labels("Frame 1not saved")
    reader.press("a")
    late = held.pop().request
    assert not reader.server.http.post(late.url, json=late.post_data_json).json()["saved"]
    assert stored(reader, cine, "Joan")[0]["landmarks"]["anterior"] == pytest.approx((15, 25), abs=0.2)


@both
def test_find_a_view_and_move_its_end(reader):
    cine, server = reader.begin("synthetic_sweep_200.dcm", "planes", "Ada"), reader.server
    views = server.get("/info")["models"]["planes"]["labels"]
    answers = (server.infer("planes", cine["id"], view=view).json() for view in views)
    result = next(one for one in answers if len(one["clips"]) == 1 and one["clips"][0]["end"] < 45)
    view, start, end = result["view"], result["clips"][0]["start"], result["clips"][0]["end"]
    reader.type("View", view)
    reader.click("Find")
    expect(reader.panel).to_contain_text(f"Frames {start + 1} to {end + 1}")
    expect(reader.panel).to_contain_text(re.compile(r"probability [01]\.\d\d"))
    reader.press("p")
    expect(reader.panel.get_by_label("Timeline")).not_to_have_attribute(
        "aria-valuenow", str(result["clips"][0]["best_frame"] + 1)
    )
    reader.drag(reader.middle("[data-end=end]"), reader.on_timeline(end + 4, 50))
    reader.type("View", other := next(one for one in views if one != view))
    expect(reader.panel.locator("[data-end]")).to_have_count(0)
    reader.click("The view is absent")
    reader.click("Find")  # the edits outlast it
    reader.press("a")
    said = {one["view"]: (one.get("start"), one.get("end")) for one in stored(reader, cine, "Ada")}
    assert said == {view: (start, end + 3), other: (None, None)}
    reader.labels(*sorted([f"{view}: {start + 1} to {end + 4}saved", f"{other}: absentsaved"]))

    reader.go(best := result["clips"][0]["best_frame"])
    reader.click("Like this frame")
    by_frame = server.infer("planes", cine["id"], query_frame=best).json()["clips"][0]
    reader.type("View", "by example")
    reader.click("Take the model's clips")
    expect(reader.panel).to_contain_text(f"Frames {by_frame['start'] + 1} to {by_frame['end'] + 1}")
    reader.page.keyboard.press("a")
    reader.answer("“by example” is not among the views", "Escape")
    reader.press("u")
    with reader.page.expect_file_chooser() as chooser:
        reader.click("Like a picture…")
    chooser.value.set_files({"name": "q.png", "mimeType": "image/png", "buffer": b"?"})
    expect(reader.status).to_contain_text("The query picture cannot be used")
    reader.forgive("422")


@both
def test_no_millimetres_where_the_scale_is_distrusted(reader):
    reader.begin("stale.dcm", "gap", "Ada")
    assert number(reader.draw_length((10, 10), (40, 50))) == (pytest.approx(50, abs=0.2), "px")
    if hasattr(reader.server, "pacs"):
        reader.page.get_by_role("button", name="Yes", exact=True).click()
        reader.show_panel()
    reader.press("m")
    assert number(reader.panel.get_by_label("length").text_content())[1] == "px"
    expect(reader.panel).to_contain_text("scale is stale")
    expect(reader.panel.get_by_role("button", name="Save report")).to_have_count(0)
    assert "mm" not in reader.page.locator(".cinelabel-overlay").text_content()


def test_the_rulers_lines_become_a_report(reader):
    cine = reader.begin("synthetic_beat_201.dcm", "planes", "Ada")
    reader.go(9)
    assert number(reader.draw_length((10, 10), (40, 50))) == (pytest.approx(60, abs=0.2), "mm")
    reader.click("Report the ruler's lines")
    (length,) = reader.server.get("/reports/", image=cine["id"])[0]["lengths"]
    assert (length["frame"], length["points"][0]) == (9, pytest.approx((10, 10), abs=0.15))
    assert stated(reports(reader.server, cine)[0]) == pytest.approx(60, abs=0.2)


def test_a_still_is_labelled_where_its_pixels_are_while_zooming(reader):
    cine = reader.begin("still.png", "fresh", "Ada")
    reader.click("Place near")
    before = reader.on_screen((20, 10))
    reader.drag((640, 400), (640, 370), "right")
    reader.page.wait_for_timeout(500)
    assert math.dist(before, reader.on_screen((20, 10))) > 5
    picture = Image.open(BytesIO(reader.page.screenshot(clip={"x": 300, "y": 90, "width": 680, "height": 600})))
    rows, columns = np.nonzero(np.asarray(picture, float) @ (1, -1, 0) > 150)
    reader.page.mouse.click(300.5 + columns.mean(), 90.5 + rows.mean())
    reader.place((50, 10))
    expect(reader.panel.get_by_label("gap")).to_have_text(re.compile(r"(29.9|30.0|30.1) px"))
    reader.press("a")
    assert stored(reader, cine, "Ada")[0]["landmarks"]["near"] == pytest.approx((20, 10), abs=0.15)


def test_a_video_opens_from_the_list_and_its_marks_follow_the_picture(reader):
    page = reader.page
    page.goto(f"http://127.0.0.1:{reader.server.port}/")
    expect(page.get_by_text("<b>Tëst</b>").first).to_be_visible()
    expect(page.get_by_role("listitem")).to_contain_text("cut.dcm: ")
    page.get_by_text("video.mp4").click()
    expect(reader.status).to_have_text("video.mp4")
    reader.choose("Task", "gap")
    reader.press("m")
    reader.choose("Overlay", "heatmap", leave=False)
    reader.press("a")  # in the list, it means "aleatoric"
    expect(reader.panel.get_by_label("Legend")).to_contain_text("noise")
    assert not reader.server.stored(reader.cine("video.mp4")["id"])
    reader.choose("Overlay", "heatmap")
    hottest = """() => {
        const map = document.querySelector(".cinelabel-overlay canvas"), box = map.parentNode.getBoundingClientRect();
        const { data } = map.getContext("2d").getImageData(0, 0, map.width, map.height);
        let [mass, x, y] = [0, 0, 0];
        for (let cell = 0; cell < data.length / 4; cell++) {
            const heat = data[4 * cell + 1] > 30 ? data[4 * cell + 1] : 0;
            mass += heat, x += heat * (cell % map.width + 0.5), y += heat * (Math.floor(cell / map.width) + 0.5);
        }
        const at = new DOMMatrix(map.style.transform).transformPoint({ x: x / mass, y: y / mass });
        return [box.left + at.x, box.top + at.y];
    }"""
    frame = int(reader.panel.get_by_label("Timeline").get_attribute("aria-valuenow")) - 1
    for key in "h--":
        reader.press(key)
    reader.go((frame + 5) % 30)
    reader.go(frame)
    assert reader.on_screen((0, 0))[0] > reader.on_screen((63, 0))[0]  # still flipped
    between = np.mean([reader.middle(f"[data-landmark={name}]") for name in ("anterior", "posterior")], axis=0)
    assert page.evaluate(hottest) == pytest.approx(between, abs=15)
    with page.expect_download() as download:
        reader.click("Save a picture")
    assert (np.asarray(Image.open(download.value.path()))[..., :3] == (255, 214, 0)).all(-1).sum() > 50

    reader.switch("synthetic_beat_203.dcm")
    expect(page.locator(".cinelabel-overlay canvas")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("video.mp4")).to_be_visible()
    reader.open(reader.cine("synthetic_beat_203.dcm"))


def test_every_control_of_the_served_viewer_works(reader):
    """The fixture fails it on any error."""
    page = reader.page
    reader.begin("synthetic_beat_203.dcm", "gap", "Ada")
    reader.press("m")

    def click(selector):
        page.locator(selector).first.click()
        page.wait_for_timeout(150)

    click("[data-cy=cine-player-play-pause]")
    reader.at_frame(0)
    for control in ("left-arrow", "right-arrow", "play-pause", "close"):
        click(f"[data-cy=cine-player-{control}]")
    for tool in page.locator("button[data-cy]").evaluate_all("all => all.map((one) => one.dataset.cy)"):
        click(f"[data-cy={tool}]")
        if tool == "Layout":
            click("[data-cy=Layout-1-0]")
            expect(page.locator("[data-cy=viewport-pane]")).to_have_count(2)
        elif tool == "TagBrowser":
            expect(page.get_by_role("dialog")).to_contain_text("PatientName")
            reader.press("x")  # behind the dialog
            click("[role=dialog] header svg")
        else:
            reader.drag((400, 200), (420, 220))
    assert not reader.server.stored(reader.cine("synthetic_beat_203.dcm")["id"])
    for key in [*"z+-=rlhvici12345", "ArrowRight", "ArrowLeft", "PageUp", "PageDown", "ArrowDown", "End", "Home", " "]:
        reader.press(key)
    for entry in ("About", "Preferences"):
        expect(page.get_by_role("dialog")).to_have_count(0)
        page.mouse.click(1262, 24)
        click(f"text={entry}")
        click("[role=dialog] header svg")
    for side in ("left", "right") * 2:
        click(f"[data-cy=side-panel-header-{side}]")

    # Ours, by keyboard: each takes the focus in turn, and the panel keeps it after each is pressed.
    reader.open(reader.cine("synthetic_beat_203.dcm"), "gap")
    reader.press("m")
    for name in ("Measure", "Play", "Stop", "Save report", "Show", "Hide", "File", "Save a picture", "Undo"):
        reader.tab_to(reader.panel.get_by_role("button", name=name).first)
        reader.press(" ")
        expect(reader.panel.locator("button:focus")).to_have_count(1)


@both
def test_one_key_accepts_a_prediction_and_opens_the_next_cine(reader):
    reader.begin("synthetic_beat_201.dcm", "gap", "Grace")
    reader.press("n")
    blind = 0
    while "held out" in reader.status.text_content():  # the server draws which patients are
        reader.laid_out()
        reader.press("m")
        expect(reader.page.locator("[data-landmark]")).to_have_count(0)
        reader.place(NEAR, FAR)
        reader.press("a")
        blind += 1
    for key in "axs":
        reader.press(key)
        assert reader.panel.locator(".problem").count() == 0
    labels = [one for id in reader.server.objects() for one in reader.server.stored(id) if one["rater"] == "Grace"]
    labels.sort(key=lambda one: one["id"])
    assert not any(one.get("prediction_shown") for one in labels[:blind])
    del labels[:blind]
    assert [(one["accepted"], one["nothing"], one["skip"]) for one in labels] == [
        tuple(row) for row in np.eye(3, dtype=bool)
    ]
    assert len({one["image"] for one in labels}) == 3


def test_labels_from_nothing_become_a_model(reader):
    reader.begin("synthetic_beat_200.dcm", "fresh", "Ada")
    expect(reader.panel).to_contain_text("No model yet")
    reader.press("n")
    for _ in range(5):
        reader.laid_out()
        reader.place(NEAR, FAR)
        reader.press("a")
    expect(reader.panel.get_by_role("progressbar")).to_be_visible()
    expect(reader.panel).to_contain_text(re.compile(r"Model fresh-\w+, a draft"), timeout=240_000)
    for key in "sbm":  # a held-out patient's cine is measured only once it has been labelled or skipped
        reader.press(key)
    expect(reader.panel).to_contain_text(re.compile("Declined|By the model"))
    (result,) = run(
        "measure", reader.server.studies / "wide.dcm", "--model", reader.server.app / "model" / "fresh", "--json"
    )
    assert result["model"].startswith("fresh-")
