// The demo shop: a frontend that uses a customer token, as a real one would.
import { address, call, on } from "../lib/api.js";
import { countdown, setClock } from "../lib/clock.js";
import { app, fill, h, listIn } from "../lib/dom.js";
import { count, money } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { say } from "../lib/language.js";
import { poll } from "../lib/live.js";
import { brand, button, empty, loading, notice, saleTerms, statusBadge, stockBar, stockLabels } from "../lib/parts.js";
import { recall, remember } from "../lib/storage.js";

// Stock has no stream, so the page asks.
const refreshInterval = 1000;
const recentOrders = 8;

const trouble = h("div");
const products = h("ul.products");
const noProducts = h("div.card", loading());
const orders = h("ul.orders");
const noOrders = empty("bag", say("No orders yet", "还没有订单"), h("p", say("Order something, and its countdown starts here.", "下单后，倒计时会显示在这里。")));
const showProducts = listIn(products, productCard);
const showOrders = listIn(orders, orderRow);
let session = recall("customer");
let newestRefresh = 0;
let justPlaced; // an order's id, until a refresh has shown it

document.title = say("Lapse demo shop", "Lapse 演示商店");
fill(app,
  h("header.topbar.spread", brand("", say("Demo shop", "演示商店")), h("nav.row",
    h("a.button.quiet.small", { href: address("console") }, say("Console", "控制台")),
    h("a.button.quiet.small", { href: address("docs") }, "API"))),
  h("main.shop",
    h("div.intro",
      h("h1", say("Order something. Then pay, or let it lapse.", "下一单，然后付款，或者等它过期。")),
      h("p.muted", say("An order holds its stock until its deadline. Pay in the sandbox and the stock is sold. Wait, and you will see it come back.",
        "订单在截止时间前会占用库存。在沙盒中付款，库存即售出；不付款，就能看到库存自动释放。"))),
    h("section.stack", { "aria-label": say("Products", "商品") }, trouble, noProducts, products),
    h("aside.card", h("h2", say("Your orders", "我的订单")), noOrders, orders)));

poll(refreshInterval, undefined, () => refresh().then(() => fill(trouble), (error) => {
  noProducts.hidden = true;
  if (trouble.textContent !== error.message) fill(trouble, notice("bad", error.message));
}));

/** Calls as this tab's customer, and becomes a new one if there is none or the token has expired. */
async function asCustomer(method, path, options) {
  const answer = session && await call(method, path, { ...options, token: session }).catch(on([401]));
  if (answer) return answer;
  session = remember("customer", (await call("POST", "demo/session")).token);
  return call(method, path, { ...options, token: session });
}

async function refresh() {
  const turn = ++newestRefresh;
  // Orders first: reading an overdue one closes it, and the stock should show that.
  const mine = await asCustomer("GET", "v1/orders", { query: { limit: recentOrders } });
  mine.data.forEach(setClock);
  const catalogue = await asCustomer("GET", "v1/products");
  if (turn !== newestRefresh) return;
  showOrders(mine.data);
  showProducts(catalogue.data);
  noOrders.hidden = mine.data.length > 0;
  noProducts.hidden = catalogue.data.length > 0;
  if (!noProducts.hidden) fill(noProducts, empty("box", say("Nothing is on sale", "暂无商品"), h("p", say("Add a product in the console.", "请在控制台添加商品。"))));
  // On a phone the orders are below the products, and only the focus brings the new one into view.
  if (justPlaced && mine.data.some(({ id }) => id === justPlaced)) {
    orders.querySelector(`[data-id="${justPlaced}"] [data-action=checkout]`).focus();
    justPlaced = undefined;
  }
}

function productCard(product) {
  const hue = [...product.sku].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 0);
  const order = button("order", product.available > 0 ? say("Order", "下单") : say("None available", "暂无库存"), () => place(product), ".primary");
  order.disabled = product.available === 0;
  return h("li.card.product", { "data-id": product.sku },
    h("div.title",
      h("span.monogram", { "--hue": hue, "aria-hidden": "true" }, [...product.name][0]),
      h("div", h("h2", product.name), h("small", saleTerms(product).join(" · ")))),
    h("div.levels", stockBar(product), h("ul.legend", Object.entries(stockLabels).map(([part, label]) =>
      h(`li.${part}`, `${label} `, h("strong", count(product[part])))))),
    h("div.spread", h("span.price", money(product.price, product.currency)), order));
}

async function place(product) {
  const order = await asCustomer("POST", "v1/orders", { body: { items: [{ sku: product.sku, quantity: 1 }] } });
  justPlaced = order.id;
  await refresh();
}

function orderRow(order) {
  const unpaid = order.status === "unpaid";
  const cancel = () => asCustomer("POST", `v1/orders/${order.id}/cancel`).then(refresh);
  const checkout = (style, label) => h(`a${style}`, { href: order.checkout_url, "data-action": "checkout" }, label);
  return h("li", { "data-id": order.id, "data-status": order.status },
    h("div.line", h("strong", order.items.map((item) => item.name).join(", ")), statusBadge(order)),
    h("div.spread",
      unpaid ? h("span.row", icon("clock"), countdown(order)) : h("small", order.status === "closed" ? say("The stock went back", "库存已释放") : money(order.amount, order.currency)),
      unpaid
        ? h("div.row", button("cancel", say("Cancel", "取消"), cancel, ".quiet.small"), checkout(".button.primary.small", say("Pay", "去支付")))
        : checkout(".view", say("View", "查看"))));
}
