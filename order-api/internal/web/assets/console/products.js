import { on, Problem } from "../lib/api.js";
import { minorDigits } from "../lib/currencies.js";
import { ask, field } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { count, decimal, minorUnits, money } from "../lib/format.js";
import { say } from "../lib/language.js";
import { button, empty, saleTerms, stockBar, stockLabels, toast } from "../lib/parts.js";
import { api, get } from "./session.js";
import { pagedTable } from "./table.js";

const pathOf = (sku) => `v1/products/${encodeURIComponent(sku)}`;

export function productsView({ signal }) {
  const columns = [
    { label: say("Product", "商品"), style: ".lead", cell: (product) => [h("strong", product.name), h("small", [product.sku, ...saleTerms(product)].join(" · "))] },
    { label: say("Price", "价格"), style: ".number", cell: (product) => money(product.price, product.currency) },
    { label: say("Stock", "总库存"), style: ".gauge", cell: (product) => h("div", stockBar(product), count(product.stock)) },
    ...Object.entries(stockLabels).map(([part, label]) => ({ label, style: `.number.${part}`, cell: (product) => count(product[part]) })),
    { label: "", style: ".action", cell: (product) => button("edit", say("Edit", "编辑"), async () => edit(await get(pathOf(product.sku)), list.refresh), ".small") },
  ];
  const whenEmpty = empty("box", say("No products yet", "还没有商品"),
    h("p", say("Add one, and Lapse holds its stock for unpaid orders.", "添加商品后，Lapse 会为待支付订单保留库存。")));
  const list = pagedTable({ columns, load: (cursor) => get("v1/products", { cursor }), whenEmpty, signal });
  return [
    h("div.spread", h("h1", say("Products", "商品")), button("add", say("Add a product", "添加商品"), () => edit({}, list.refresh), ".primary")),
    list.element,
  ];
}

/** The value of a datetime-local input, which has no zone. */
function localTime(instant) {
  const date = new Date(instant);
  return new Date(date - date.getTimezoneOffset() * 60e3).toISOString().slice(0, 19);
}

function edit(product, onSaved) {
  const isNew = !product.sku;
  const optional = say("Optional", "选填");
  const number = (name, more) => ({ name, type: "number", min: 1, value: product[name], ...more });
  ask({
    title: isNew ? say("Add a product", "添加商品") : say("Edit the product", "编辑商品"),
    fields: [
      field(say("Name", "名称"), { name: "name", value: product.name, required: true, maxlength: 200 }),
      h("div.pairs",
        field("SKU", { name: "sku", value: product.sku, required: true, readonly: !isNew, maxlength: 64 }),
        field(say("Total stock", "总库存"), number("stock", { min: 0, required: true }), say("Includes held and sold", "含占用和已售")),
        field(say("Price", "价格"), { name: "price", value: !isNew && decimal(product.price, product.currency), inputmode: "decimal", required: true },
          say("As a buyer sees it: 12.50", "即买家看到的价格，如 12.50")),
        field(say("Currency", "币种"), { name: "currency", value: product.currency, list: "currencies", required: true, maxlength: 3 },
          say("Such as USD", "如 CNY")),
        field(say("Seconds to pay", "支付时限（秒）"), number("hold_seconds", { placeholder: optional })),
        field(say("Limit per customer", "每人限购"), number("max_per_customer", { placeholder: optional }))),
      field(say("Start of the sale", "开售时间"),
        { name: "sale_starts_at", type: "datetime-local", step: 1, value: product.sale_starts_at && localTime(product.sale_starts_at) },
        say("Optional, in your time zone", "选填，按您所在时区")),
      h("datalist", { id: "currencies" }, Object.keys(minorDigits).map((value) => h("option", { value }))),
    ],
    confirm: say("Save", "保存"),
    async submit(values) {
      const path = pathOf(values.sku.trim());
      const body = offerOf(values);
      if (isNew && await get(path).catch(on([404]))) throw new Problem({ field: "sku", detail: say("A product has this SKU already.", "该 SKU 已存在。") });
      await api("PUT", path, { body });
      toast("good", say("The product is saved.", "商品已保存。"));
      await onSaved();
    },
  });
}

function offerOf(values) {
  const currency = values.currency.toUpperCase();
  if (!(currency in minorDigits)) {
    throw new Problem({ field: "currency", detail: say("Give a currency code such as USD, EUR or CNY.", "请输入币种代码，如 CNY、USD 或 EUR。") });
  }
  const price = minorUnits(values.price, currency);
  if (!price) {
    const example = decimal(12 * 10 ** minorDigits[currency], currency);
    throw new Problem({ field: "price", detail: say(`Write a price in ${currency} like ${example}.`, `${currency} 价格的格式应如 ${example}。`) });
  }
  return {
    name: values.name, price, currency, stock: Number(values.stock),
    hold_seconds: Number(values.hold_seconds) || undefined,
    max_per_customer: Number(values.max_per_customer) || undefined,
    sale_starts_at: values.sale_starts_at ? new Date(values.sale_starts_at).toISOString() : undefined,
  };
}
