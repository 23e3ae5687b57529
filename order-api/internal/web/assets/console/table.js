import { countdown, setClock } from "../lib/clock.js";
import { fill, h, listIn } from "../lib/dom.js";
import { dateTime, money } from "../lib/format.js";
import { say } from "../lib/language.js";
import { poll } from "../lib/live.js";
import { badge, button, failure, loading, notice, statusBadge } from "../lib/parts.js";
import { straysOf } from "./verdict.js";

const refreshInterval = 5e3;

/** A table that turns into a list of cards on a phone. A column is { label, cell(item), style }. */
function table(columns) {
  const body = h("tbody");
  const element = h("table", h("thead", h("tr", columns.map(({ label, style = "" }) => h(`th${style}`, { scope: "col" }, label)))), body);
  const show = listIn(body, (item) => h("tr", { "data-id": item.id ?? item.sku },
    columns.map(({ label, cell, style = "" }) => h(`td${style}`, { "data-label": label }, cell(item)))));
  return { element, show };
}

/**
 * A table of one of the API's lists; load(cursor) gets a page. It refreshes itself until the user asks for
 * more than the first page. Its refresh() reads again all the pages that are shown.
 */
export function pagedTable({ columns, load, whenEmpty, signal }) {
  const rows = table(columns);
  const status = h("div.status", loading());
  const more = button("more", say("Show more", "显示更多"), showMore, ".small");
  const footer = h("div.more", { hidden: true }, more);
  let pages = [];
  let newestTurn = 0;

  function show(loaded) {
    pages = loaded;
    const items = pages.flatMap((page) => page.data);
    rows.show(items);
    rows.element.hidden = items.length === 0;
    footer.hidden = !pages[pages.length - 1].next_cursor;
    fill(status, items.length === 0 && whenEmpty);
  }

  async function showMore() {
    const turn = ++newestTurn;
    const page = await load(pages[pages.length - 1].next_cursor);
    if (turn === newestTurn) show([...pages, page]);
  }

  async function refresh() {
    const turn = ++newestTurn;
    try {
      const loaded = [await load()];
      while (loaded.length < pages.length && loaded[loaded.length - 1].next_cursor) loaded.push(await load(loaded[loaded.length - 1].next_cursor));
      if (turn === newestTurn) show(loaded);
    } catch (error) {
      fill(status, pages.length > 0 ? notice("bad", error.message) : failure(error, refresh));
    }
  }

  rows.element.hidden = true;
  poll(refreshInterval, signal, () => pages.length > 1 || more.hasAttribute("aria-busy") || refresh());
  return { element: h("div.card.flush", status, rows.element, footer), refresh };
}

export const orderLink = (id, label) => h("a", { href: `#/orders/${id}` }, label || h("code", id));

export const orderColumns = [
  { label: say("Order", "订单"), style: ".lead", cell: (order) => [orderLink(order.id, order.reference), h("small", contentOf(order))] },
  { label: say("Customer", "客户"), cell: (order) => order.customer_id },
  { label: say("Status", "状态"), cell: statusCell },
  { label: say("Amount", "金额"), style: ".number", cell: (order) => money(order.amount, order.currency) },
  { label: say("Created", "创建时间"), style: ".when", cell: (order) => dateTime(order.created_at) },
];

function contentOf({ items, description }) {
  if (items.length === 0) return description;
  return items.length === 1 ? items[0].name : say(`${items[0].name} and ${items.length - 1} more`, `${items[0].name} 等 ${items.length} 种商品`);
}

function statusCell(order) {
  setClock(order);
  const [stray] = straysOf(order);
  return h("span.row", statusBadge(order), order.status === "unpaid" && countdown(order), stray && paymentBadge(stray));
}

export function paymentBadge({ status }) {
  return badge(...{
    open: ["warn", say("Open", "待付款")],
    closed: ["plain", say("Closed, not paid", "已关闭，未付款")],
    paid: ["good", say("Paid", "已付款")],
    late: ["bad", say("Paid late", "逾期付款")],
    refunding: ["info", say("Refunding", "退款中")],
    refunded: ["info", say("Refunded", "已退款")],
    refund_failed: ["bad", say("Refund failed", "退款失败")],
  }[status]);
}

/** Links that choose one of several variants of a view. An option is [value, label]. */
export function tabs(label, options, chosen, hrefOf) {
  return h("nav.tabs", { "aria-label": label }, options.map(([value, text]) =>
    h("a", { href: hrefOf(value), "aria-current": String(value === chosen) }, text)));
}
