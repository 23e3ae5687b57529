import { call } from "../lib/api.js";
import { form } from "../lib/dialog.js";
import { fill, h, safeLink } from "../lib/dom.js";
import { money } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { say } from "../lib/language.js";
import { button, failure, loading, notice, providerName } from "../lib/parts.js";

const onPhone = /Mobi|Android/.test(navigator.userAgent);
const inWeChat = /MicroMessenger/.test(navigator.userAgent);

const scan = { symbol: "qr", hint: onPhone ? say("Scan a QR code with another phone", "用另一部手机扫码支付") : say("Scan a QR code", "扫码支付") };
const openApp = { symbol: "phone", hint: say("Open the app", "打开应用支付") };
const openPage = { symbol: "card", hint: say("Continue on the payment page", "前往支付页面") };

/** The methods that this browser can finish, best first. WeChat's in-app ones need an openid, which only the shop has. */
function methodsOf(provider) {
  switch (provider.name) {
    case "wechat": return { ...(onPhone && !inWeChat && { h5: openApp }), native: scan };
    case "alipay": return onPhone ? { ...(!inWeChat && { wap: openApp }), qr: scan } : { qr: scan, page: openPage };
    default: return { [provider.methods[0]]: openPage };
  }
}

function choicesFor(order, providers) {
  return providers
    .filter(({ currencies }) => !currencies?.length || currencies.includes(order.currency))
    .flatMap((provider) => Object.entries(methodsOf(provider))
      .filter(([method]) => provider.methods.includes(method))
      .map(([method, look]) => ({ id: `${provider.name}/${method}`, provider: provider.name, method, ...look })));
}

const unusable = say("This way to pay is not available. Try another, or contact the shop.", "该支付方式暂不可用，请更换方式或联系商家。");

/** The choice of how to pay, and then the QR code or the way to the provider. */
export function paymentPanel({ token, refresh }) {
  const element = h("section.card.stack", loading());
  let order, providers, chosen, code, complaint;
  let paying = false; // opening a payment changes the order, which must not redraw the busy form

  async function load() {
    try {
      providers = (await call("GET", "v1/providers", { token })).data;
      render();
    } catch (error) {
      fill(element, failure(error, load));
    }
  }

  function render() {
    if (!providers || paying) return;
    // A code must not stay up once its payment is closed or replaced.
    const newest = order.payments[order.payments.length - 1];
    if (code && order.payments.some(({ id }) => id === code.id) && (newest.id !== code.id || newest.status !== "open")) code = undefined;
    fill(element, code ? codeView() : choiceView());
  }

  function choiceView() {
    const choices = choicesFor(order, providers);
    if (choices.length === 0) return notice("info", say("This order cannot be paid on this page. Please pay in the shop.", "此订单无法在本页支付，请回到商店付款。"));
    const open = order.payments.filter(({ status }) => status === "open").pop();
    const selected = choices.find(({ id }) => id === (chosen ?? `${open?.provider}/${open?.method}`)) ?? choices[0];
    const amount = money(order.amount, order.currency);
    return form(
      [
        h("fieldset.choices", h("legend", say("Pay with", "支付方式")), choices.map((choice) => h("label.choice",
          icon(choice.symbol),
          h("span", h("strong", providerName(choice.provider)), h("small", choice.hint)),
          h("input", {
            type: "radio", name: "choice", value: choice.id, "data-action": choice.id, checked: choice === selected,
            onchange: () => (chosen = choice.id),
          })))),
        complaint && notice("bad", complaint),
        open && !complaint && notice("info", say("Already paid? This page changes by itself once the payment is confirmed.", "已经付款？确认到账后，本页会自动更新。")),
      ],
      h("button.button.primary.large", { type: "submit", "data-action": "pay" },
        open ? say(`Continue to pay ${amount}`, `继续支付 ${amount}`) : say(`Pay ${amount}`, `支付 ${amount}`)),
      (values) => pay(choices.find(({ id }) => id === values.choice)));
  }

  async function pay({ id, provider, method }) {
    [chosen, paying, complaint] = [id, true, undefined];
    try {
      const payment = await call("POST", `v1/orders/${order.id}/pay`, { token, body: { provider, method } });
      if (payment.qr_image?.startsWith("data:image/png;")) code = payment;
      // WeChat Pay refuses an H5 payment unless the referrer names the merchant's domain.
      else if (safeLink(payment.url)) h("a", { href: payment.url, referrerpolicy: method === "h5" && "origin" }).click();
      else complaint = unusable;
    } catch (error) {
      if (error.status === 409) refresh();
      complaint = error.code === "payment_rejected" ? unusable : error.message;
    }
    paying = false;
    render();
    element.querySelector("figure")?.focus();
  }

  function codeView() {
    const name = providerName(code.provider);
    return [
      h("figure.code", { tabindex: -1 },
        h("img", { src: code.qr_image, alt: say("QR code", "二维码"), width: 224, height: 224 }),
        h("figcaption",
          h("strong", say(`Scan with ${name}`, `请使用${name}扫码`)),
          h("small", say("This page changes by itself once you have paid.", "付款完成后，本页会自动更新。")))),
      button("choose", say("Get a new code, or pay another way", "重新获取或更换支付方式"), () => {
        code = undefined;
        render();
        element.querySelector(":checked")?.focus();
      }),
    ];
  }

  load();
  return {
    element,
    show(latest) {
      order = latest;
      render();
    },
  };
}
