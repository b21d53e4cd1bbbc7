// The cinelabel server that this file came from.
/** @import { Cine, Info, Label, Offer, Result } from "./types.js" */

const ROOT = new URL("../../", import.meta.url);
const TOKEN = "cinelabel.token";

/** @param {string} token It lasts as long as the tab. */
export function setToken(token) {
  sessionStorage.setItem(TOKEN, token);
}

/**
 * Rejects with the server's own sentence.
 * @param {string} method
 * @param {string} path
 * @param {Record<string, string>} [query]
 * @param {FormData | object} [body]
 */
async function request(method, path, query = {}, body = undefined) {
  const headers = new Headers();
  const token = sessionStorage.getItem(TOKEN);
  if (token) headers.set("Authorization", `Bearer ${token}`);
  if (body && !(body instanceof FormData)) headers.set("Content-Type", "application/json");
  const content = body instanceof FormData ? body : body && JSON.stringify(body);
  const address = new URL(`${path}?${new URLSearchParams(query)}`, ROOT);
  const response = await fetch(address, { method, headers, body: content }).catch(() => {
    throw new Error(`The server at ${ROOT.host} does not answer, or needs its token.`);
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server failed with error ${response.status}.`);
}

/** @param {Parameters<typeof request>} call */
const json = async (...call) => (await request(...call)).json();

/** @returns {Promise<Info>} */
export const info = () => json("GET", "info/");

/** @type {(uid: string) => Promise<Cine>} */
export const cineOfInstance = (uid) => json("GET", "datastore/instance", { uid });

/** @type {(image: string) => Promise<Cine>} */
export const cine = (image) => json("GET", "datastore/image/info", { image });

/** @type {(task: string, rater: string) => Promise<Offer>} */
export const next = (task, rater) => json("POST", "activelearning/uncertainty", {}, { task, rater });

/** @type {(task: string, image: string, params?: object, picture?: File) => Promise<Result>} */
export function infer(task, image, params = {}, picture = undefined) {
  const form = new FormData();
  form.set("params", JSON.stringify(params));
  if (picture) form.set("label", picture);
  return json("POST", `infer/${task}`, { image, output: "json" }, form);
}

/** @type {(task: string, image: string) => Promise<Blob>} */
export const maps = async (task, image) => (await request("POST", `infer/${task}`, { image, output: "image" })).blob();

/** @type {(image: string, label: Label) => Promise<unknown>} */
export function save(image, label) {
  const form = new FormData();
  form.set("label", new Blob([JSON.stringify(label)]), "label.json");
  return json("PUT", "datastore/label", { image }, form);
}

/** @type {(image: string, label: Label) => Promise<string>} */
export const writeReport = async (image, label) => (await json("POST", "reports/", { image }, label)).report;

/** @type {(report: string) => Promise<Blob>} */
export const report = async (report) => (await request("GET", `reports/${report}`)).blob();

/** @type {(report: string) => Promise<unknown>} */
export const sendReport = (report) => json("POST", `reports/${report}/send`);
