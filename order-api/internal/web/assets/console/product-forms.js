// The dialogs that change products and groups.
import { on, Problem } from "../lib/api.js";
import { minorDigits } from "../lib/currencies.js";
import { ask, field, toggle, valuesOf } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { count, decimal, localTime } from "../lib/format.js";
import { say } from "../lib/language.js";
import { amountIn, exampleIn } from "./money.js";
import { api, get } from "./session.js";

const mostUnits = 1e12;
const longestHold = 90 * 86400;
const optional = say("Optional", "选填");
const saved = say("Saved.", "已保存。");

export const productPath = (sku) => `v1/products/${encodeURIComponent(sku)}`;
export const productLink = (sku) => `#/products/${encodeURIComponent(sku)}`;
export const groupPath = (id) => `v1/groups/${encodeURIComponent(id)}`;
export const groupLink = (id) => `#/groups/${encodeURIComponent(id)}`;

/** The names of a product's fields. */
export const labels = {
  name: say("Name", "名称"),
  price: say("Price", "价格"),
  currency: say("Currency", "币种"),
  stock: say("Stock", "总库存"),
  hold_seconds: say("Seconds to pay", "支付时限（秒）"),
  max_per_customer: say("Limit per customer", "每人限购"),
  sale_starts_at: say("Start of the sale", "开售时间"),
  sale_ends_at: say("End of the sale", "停售时间"),
  group: say("Group", "分组"),
  on_sale: say("On sale", "在售"),
  waitlist: say("Waiting list", "候补排队"),
  hidden: say("Hidden", "隐藏"),
};

const refuse = (name, detail) => Promise.reject(new Problem({ field: name, detail }));
const wholeNumber = (owner, name, max) => field(labels[name], { name, type: "number", min: 1, max, value: owner[name], placeholder: optional });

function offerFields(product) {
  const time = (name) => field(labels[name], { name, type: "datetime-local", step: 1, value: product[name] && localTime(product[name]) },
    say("Optional, in your time zone", "选填，按您所在时区"));
  const hintFor = (currency) => say(`Such as ${exampleIn(currency)}`, `如 ${exampleIn(currency)}`);
  const price = field(labels.price, { name: "price", value: product.sku && decimal(product.price, product.currency), inputmode: "decimal", required: true },
    hintFor(product.currency));
  const oninput = ({ target }) => (price.querySelector("small").textContent = hintFor(target.value.toUpperCase()));
  return [
    field(labels.name, { name: "name", value: product.name, required: true, maxlength: 200 }),
    h("div.pairs",
      !product.sku && [
        field("SKU", { name: "sku", required: true, maxlength: 64 }),
        field(labels.stock, { name: "stock", type: "number", min: 0, max: mostUnits, required: true }),
      ],
      field(labels.currency, { name: "currency", value: product.currency, list: "currencies", required: true, maxlength: 3, oninput }, say("Such as USD", "如 CNY")),
      price,
      wholeNumber(product, "hold_seconds", longestHold),
      wholeNumber(product, "max_per_customer", mostUnits)),
    h("div.pairs.wide", time("sale_starts_at"), time("sale_ends_at")),
    field(labels.group, { name: "group", value: product.group, maxlength: 64, placeholder: optional }, say("The id of a group that you have added", "已添加分组的 ID")),
    h("div.pairs.wide",
      toggle(labels.waitlist, { name: "waitlist", checked: product.waitlist }, say("Buyers can wait in line when it is sold out", "售罄时，买家可以排队等候")),
      toggle(labels.hidden, { name: "hidden", checked: product.hidden }, say("Only the shop sees it and can order it", "只有商家可以查看和下单"))),
    h("datalist", { id: "currencies" }, Object.keys(minorDigits).map((value) => h("option", { value }))),
  ];
}

/** Reads the form as the API's fields. One that was left empty is null. */
async function offerOf(values) {
  const currency = values.currency.toUpperCase();
  const instant = (text) => (text ? new Date(text).toISOString() : null);
  const offer = {
    name: values.name, currency, group: values.group.trim() || null, waitlist: Boolean(values.waitlist), hidden: Boolean(values.hidden),
    hold_seconds: Number(values.hold_seconds) || null, max_per_customer: Number(values.max_per_customer) || null,
    sale_starts_at: instant(values.sale_starts_at), sale_ends_at: instant(values.sale_ends_at),
  };
  if (!(currency in minorDigits)) return refuse("currency", say("Give a currency code such as USD, EUR or CNY.", "请输入币种代码，如 CNY、USD 或 EUR。"));
  if (offer.sale_ends_at && offer.sale_ends_at <= offer.sale_starts_at) return refuse("sale_ends_at", say("The sale has to end after it starts.", "停售时间必须晚于开售时间。"));
  if (offer.group && !await get(groupPath(offer.group)).catch(on([404, 422]))) return refuse("group", say("There is no such group. Add it first.", "该分组不存在，请先添加。"));
  return { ...offer, price: amountIn(values, "price", currency) };
}

export function addProduct() {
  ask({
    title: say("Add a product", "添加商品"),
    fields: offerFields({}),
    confirm: say("Save", "保存"),
    done: saved,
    async submit(values) {
      const sku = values.sku.trim();
      const body = Object.fromEntries(Object.entries({ ...await offerOf(values), stock: Number(values.stock) }).filter(([, value]) => value !== null));
      await api("PUT", productPath(sku), { body, headers: { "If-None-Match": "*" } })
        .catch((error) => (error.status === 412 ? refuse("sku", say("A product has this SKU already.", "该 SKU 已存在。")) : Promise.reject(error)));
      location.hash = productLink(sku);
    },
  });
}

/** Refuses the changes if someone else has given one of the same fields another value since the form was opened. */
async function checkUncontested(opened, current, changes) {
  const name = Object.keys(changes).find((key) => current[key] !== opened[key] && current[key] !== (changes[key] ?? undefined));
  if (name) await refuse(name, say(`Someone changed “${labels[name]}” while this was open. Go back, and look again.`, `“${labels[name]}”已被他人修改，请返回重新查看。`));
}

/** Sends only the fields that the user changed, so that it undoes nothing that was done meanwhile, and moves no time that the form cannot hold exactly. */
export function editProduct(product, onChanged) {
  const path = productPath(product.sku);
  const dialog = ask({
    title: say("Edit the product", "编辑商品"),
    fields: offerFields(product),
    confirm: say("Save", "保存"),
    done: saved,
    async submit(values) {
      const offer = await offerOf(values);
      const changed = (name) => values[name] !== initial[name];
      // A price means something only in its currency.
      const names = Object.keys(offer).filter((name) => changed(name) || ["price", "currency"].includes(name) && ["price", "currency"].some(changed));
      if (names.length === 0) return;
      const changes = Object.fromEntries(names.map((name) => [name, offer[name]]));
      const current = await get(path);
      await checkUncontested(product, current, changes)
        .then(() => api("PATCH", path, { body: { ...changes, version: current.version } }))
        .finally(onChanged);
    },
  });
  const initial = valuesOf(dialog.querySelector("form"));
}

/** Adds units, or with a sign of -1 removes them. */
export function adjustStock(product, sign, onChanged) {
  const title = sign > 0 ? say("Add units", "增加库存") : say("Remove units", "减少库存");
  ask({
    title,
    text: say(`${count(product.available)} of ${count(product.stock)} are available.`, `总库存 ${count(product.stock)} 件，可售 ${count(product.available)} 件。`),
    fields: [
      field(say("Units", "件数"), { name: "delta", type: "number", min: 1, max: mostUnits, required: true }),
      field(say("Reason", "原因"), { name: "reason", maxlength: 200, placeholder: optional }),
    ],
    confirm: title,
    done: say("The stock is changed.", "库存已调整。"),
    submit: ({ delta, reason }) => api("POST", `${productPath(product.sku)}/adjust`,
      { body: { delta: sign * delta, reason: reason.trim() || undefined }, once: true, scope: product.version }).finally(onChanged),
  });
}

/** Asks whether to stop the sale of a product or a group, or to start it again. save gets the new on_sale. */
export function switchSale({ name, on_sale: onSale }, save) {
  ask({
    title: onSale ? say(`Stop selling “${name}”?`, `要停售“${name}”吗？`) : say(`Sell “${name}” again?`, `要恢复销售“${name}”吗？`),
    text: onSale
      ? say("No new order is taken, and nobody in line is served. Orders that hold units can still be paid.", "将不再接受新订单，排队也会暂停。已占用库存的订单仍可支付。")
      : say("Available units go to those in line first.", "可售库存会优先分配给排队的买家。"),
    confirm: saleSwitchLabel(onSale),
    danger: onSale,
    done: onSale ? say("The sale is stopped.", "已停售。") : say("The sale goes on.", "已恢复销售。"),
    submit: () => save(!onSale),
  });
}

export const saleSwitchLabel = (onSale) => (onSale ? say("Stop the sale", "停售") : say("Resume the sale", "恢复销售"));

export function deleteProduct({ sku, name, version }) {
  ask({
    title: say(`Delete “${name}”?`, `要删除“${name}”吗？`),
    text: say("Orders keep its name and price. It cannot be undone.", "已有订单会保留它的名称和价格。此操作无法撤销。"),
    confirm: say("Delete", "删除"),
    danger: true,
    done: say("The product is deleted.", "商品已删除。"),
    async submit() {
      await api("DELETE", productPath(sku), { version });
      location.replace("#/products");
    },
  });
}

/** A group is written whole, so the changes are laid over it as it is now. */
export async function changeGroup(group, changes) {
  const current = await get(groupPath(group.id));
  await checkUncontested(group, current, changes);
  await api("PUT", groupPath(group.id), { body: { name: current.name, max_per_customer: current.max_per_customer, ...changes } });
}

const groupFields = (group) => [
  field(labels.name, { name: "name", value: group.name, required: true, maxlength: 200 }),
  wholeNumber(group, "max_per_customer", mostUnits),
];

const groupOf = (values) => ({ name: values.name, max_per_customer: Number(values.max_per_customer) || undefined });

export function addGroup() {
  ask({
    title: say("Add a group", "添加分组"),
    text: say("A product joins it when you give this id in the product's form.", "在商品表单中填写该分组 ID，即可加入分组。"),
    fields: [field(say("Id", "ID"), { name: "id", required: true, maxlength: 64 }, say("Letters, digits and - _ . :", "字母、数字及 - _ . :")), groupFields({})],
    confirm: say("Save", "保存"),
    done: saved,
    async submit(values) {
      const id = values.id.trim();
      if (await get(groupPath(id)).catch(on([404, 422]))) return refuse("id", say("A group has this id already.", "该分组 ID 已存在。"));
      await api("PUT", groupPath(id), { body: groupOf(values) });
      location.hash = groupLink(id);
    },
  });
}

export function editGroup(group, onChanged) {
  ask({
    title: say("Edit the group", "编辑分组"),
    fields: groupFields(group),
    confirm: say("Save", "保存"),
    done: saved,
    submit: (values) => changeGroup(group, Object.fromEntries(Object.entries(groupOf(values)).filter(([name, value]) => value !== group[name]))).finally(onChanged),
  });
}
