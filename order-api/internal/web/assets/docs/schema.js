// Shows the JSON Schemas of an OpenAPI document.
import { h } from "../lib/dom.js";
import { say } from "../lib/language.js";

const bounds = {
  minimum: say("min", "最小值"), maximum: say("max", "最大值"),
  minLength: say("min length", "最短"), maxLength: say("max length", "最长"),
  minItems: say("min items", "最少项数"), maxItems: say("max items", "最多项数"),
  pattern: say("pattern", "格式"), default: say("default", "默认值"),
};

const nameOf = (schema) => schema.$ref.split("/").pop();

export const resolve = (spec, schema) => (schema?.$ref ? spec.components.schemas[nameOf(schema)] : schema);

/** Of Markdown, descriptions use only paragraphs and `code`. */
export const prose = (text = "") => text.split(/\n\s*\n/).filter(Boolean).map((paragraph) => h("p", inline(paragraph)));

export const inline = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", part) : part));

export function typeOf(schema = {}) {
  if (schema.$ref) return h("a", { href: `#schema-${nameOf(schema)}` }, nameOf(schema));
  if (schema.items) return [typeOf(schema.items), "[]"];
  const alternatives = schema.oneOf ?? schema.anyOf;
  if (alternatives) return alternatives.map((one, i) => [i > 0 && " | ", typeOf(one)]);
  return schema.format === "date-time" ? "date-time" : [schema.type ?? "any"].flat().join(" | ");
}

/** Lists entries of { name, schema, required, description, in }, which is also the shape of a parameter. */
export function fieldList(fields) {
  return h("dl.fields", fields.map(({ name, schema = {}, required, description = schema.description, in: place }) => {
    const limits = Object.entries(bounds).filter(([key]) => key in schema).map(([key, label]) => `${label} ${JSON.stringify(schema[key])}`);
    return h("div",
      h("dt", h("code", name), h("small", typeOf(schema), place && ` · ${place}`), required && h("small.required", say("required", "必需"))),
      h("dd", prose(description), schema.enum && h("p", schema.enum.map((value) => [h("code", String(value)), " "])), limits.length > 0 && h("small", limits.join(" · "))));
  }));
}

export function propertiesOf(schema) {
  const entries = Object.entries(schema?.properties ?? {}).filter(([name]) => name !== "$schema");
  const fields = entries.map(([name, property]) => ({ name, schema: property, required: schema.required?.includes(name) }));
  return [...fields.filter((field) => field.required), ...fields.filter((field) => !field.required)];
}
