// The console signs in once. From then on the browser holds a cookie that scripts cannot read, and not the key.
import { call, Problem } from "../lib/api.js";
import { field, form } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { say } from "../lib/language.js";
import { brand } from "../lib/parts.js";

/** Fires "ended" when the server no longer accepts the cookie. */
export const session = new EventTarget();

export function noticeSignOut(error) {
  if (error?.status === 401) session.dispatchEvent(new Event("ended"));
}

export async function api(method, path, options) {
  try {
    return await call(method, path, options);
  } catch (error) {
    noticeSignOut(error);
    throw error;
  }
}

export const get = (path, query) => api("GET", path, { query });

export function signInPage(onSignedIn) {
  const refuse = (detail) => (error) => {
    throw error.status === 401 ? new Problem({ detail, field: "api_key" }) : error;
  };
  async function signIn(values) {
    await call("POST", "console/session", { body: { api_key: values.api_key.trim() } })
      .catch(refuse(say("That is not an API key of this server.", "API 密钥不正确。")));
    await call("GET", "console/session")
      .catch(refuse(say("The browser did not keep the cookie. Allow cookies, and open the console at LAPSE_PUBLIC_URL.",
        "浏览器没有保存 Cookie。请允许 Cookie，并通过 LAPSE_PUBLIC_URL 访问控制台。")));
    onSignedIn();
  }
  return h("main.narrow.stack.sign-in", brand("", say("Console", "控制台")), h("section.card", form(
    [
      h("h1", say("Sign in", "登录")),
      field(say("API key", "API 密钥"), { name: "api_key", type: "password", required: true, autocomplete: "current-password" },
        say("The value of LAPSE_API_KEY. A generated key is in lapse-data/api-key; with Compose, “docker compose run --rm secrets show” prints it.",
          "即 LAPSE_API_KEY 的值。自动生成的密钥在 lapse-data/api-key 中；使用 Compose 时，可运行“docker compose run --rm secrets show”查看。")),
    ],
    h("button.button.primary.large", { type: "submit" }, say("Sign in", "登录")),
    signIn)));
}
