// The console signs in once. From then on the browser holds a cookie that scripts cannot read, and not the key.
import { callOnce } from "../lib/action.js";
import { call, Problem } from "../lib/api.js";
import { field, form } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { say, sentences } from "../lib/language.js";
import { retry } from "../lib/live.js";
import { brand } from "../lib/parts.js";

/** Fires "ended" when the server no longer accepts the cookie. Its operator is the { name, role } of who is signed in. */
export const session = new EventTarget();

export async function loadSession() {
  session.operator = await call("GET", "console/session");
}

export const isAdmin = () => session.operator.role === "admin";
export const mayAct = () => session.operator.role !== "viewer";

export function noticeSignOut(error) {
  if (error?.status === 401) session.dispatchEvent(new Event("ended"));
}

/** The refusals that only staff meet. */
const explanations = {
  duplicate_payment: say("This number belongs to a payment that does not pay for the order.", "该单号对应的付款不能用于支付此订单。"),
  precondition_failed: say("This has changed since you opened it. Look at how it stands now.", "内容在您打开后已发生变化，请查看最新状态。"),
  product_changed: say("Someone changed the product just now. Save again.", "商品刚被他人修改，请重新保存。"),
  refund_pending: say("The refund is being tried again. Wait for the provider's answer.", "正在重试退款，请等待支付渠道答复。"),
  refund_too_large: say("That is more money, or more units, than is left to take back.", "超出了可退的金额或件数。"),
  stock_in_use: say("Units that are held or sold cannot be removed.", "已占用或已售出的库存不能移除。"),
  wrong_amount: say("The order's amount has changed. Go back, and look at it again.", "订单金额已变化，请返回重新查看。"),
};

/**
 * Calls Lapse as the operator. With a version, Lapse acts only on that one; with once, the call has an Idempotency-Key.
 * Either makes it safe to repeat, so it is then tried again if no answer comes.
 */
export async function api(method, path, { version, once, ...options } = {}) {
  const request = { scope: version, ...(version && { headers: { "If-Match": `"${version}"` } }), ...options };
  const send = () => (once ? callOnce : call)(method, path, request);
  try {
    return await (version || once ? retry(send) : send());
  } catch (error) {
    noticeSignOut(error);
    const inDoubt = method !== "GET" && !error.refused && say("It may have been done all the same.", "操作也可能已经生效。");
    error.message = sentences(explanations[error.code] ?? error.message, inDoubt);
    throw error;
  }
}

export const get = (path, query) => api("GET", path, { query });

/** Reads every page of a list. */
export async function getAll(path, query) {
  const all = [];
  let cursor;
  do {
    const page = await get(path, { ...query, cursor, limit: 200 });
    all.push(...page.data);
    cursor = page.next_cursor;
  } while (cursor);
  return all;
}

export function signInPage(onSignedIn) {
  const refuse = (detail) => (error) => {
    throw error.status === 401 ? new Problem({ detail, field: "api_key" }) : error;
  };
  async function signIn(values) {
    await call("POST", "console/session", { body: { api_key: values.api_key.trim() } })
      .catch(refuse(say("That is not an API key of this server.", "API 密钥不正确。")));
    await loadSession()
      .catch(refuse(say("The browser did not keep the cookie. Allow cookies, and open the console at LAPSE_PUBLIC_URL.",
        "浏览器没有保存 Cookie。请允许 Cookie，并通过 LAPSE_PUBLIC_URL 访问控制台。")));
    onSignedIn();
  }
  return h("main.narrow.stack.sign-in", brand("", say("Console", "控制台")), h("section.card", form(
    [
      h("h1", say("Sign in", "登录")),
      field(say("API key", "API 密钥"), { name: "api_key", type: "password", required: true, autocomplete: "current-password" },
        [
          say("Your own key, or the value of LAPSE_API_KEY. A generated key is in lapse-data/api-key. With Compose, this prints it: ",
            "您自己的密钥，或 LAPSE_API_KEY 的值。自动生成的密钥在 lapse-data/api-key 中。使用 Compose 时，可用此命令查看："),
          h("code", "docker compose run --rm secrets show"),
        ]),
    ],
    h("button.button.primary.large", { type: "submit" }, say("Sign in", "登录")),
    signIn)));
}
