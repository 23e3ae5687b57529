package httpapi

import (
	"encoding/json/v2"
	"maps"
	"reflect"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"lapse/shared/order"
)

// These types take a value in each of the ways that programs write it.

// whole is an integer that may be written as 900.0 or 9e2, as some languages do. Its schema has checked it,
// and keeps it small enough to be exact.
type whole int64

func (w *whole) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	number, err := strconv.ParseFloat(string(text), 64)
	*w = whole(number)
	return err
}

// label is the shop's id for something. A whole number stands for its digits.
type label string

// inexactLabel stands for a number such as 2.03e22 until check, which knows the field's name, refuses it. No JSON string can be it.
const inexactLabel label = "\xff"

func (l *label) UnmarshalJSON(text []byte) error {
	parsed, ok := order.ParseLabel(text)
	if *l = label(parsed); !ok {
		*l = inexactLabel
	}
	return nil
}

func (label) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{AnyOf: []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeInteger}}}
}

// metadata is a JSON object as it was sent.
type metadata []byte

func (m *metadata) UnmarshalJSON(text []byte) error {
	*m = append((*m)[:0], text...)
	return nil
}

func (metadata) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{AnyOf: []*huma.Schema{{Type: huma.TypeObject, AdditionalProperties: true}, {Type: huma.TypeArray, MaxItems: new(0)}}}
}

// withPlainTypes returns a copy of the description in which a label is a string and metadata an object. Their other
// forms are only tolerated, and would make them unions in generated clients.
func withPlainTypes(description *huma.OpenAPI) *huma.OpenAPI {
	plain := new(*description)
	plain.Components = new(*description.Components)
	plain.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	for name, original := range description.Components.Schemas.Map() {
		schema := new(*original)
		schema.Properties = maps.Clone(schema.Properties)
		for field, property := range schema.Properties {
			if len(property.AnyOf) > 0 {
				schema.Properties[field] = new(*property.AnyOf[0])
				schema.Properties[field].Description, schema.Properties[field].Examples = property.Description, property.Examples
			}
		}
		plain.Components.Schemas.Map()[name] = schema
	}
	return plain
}

// optional tells a field that is left out from one that is null or zero.
type optional[T any] struct {
	given, null bool
	value       T
}

func (o *optional[T]) UnmarshalJSON(text []byte) error {
	o.given, o.null = true, string(text) == "null"
	return json.Unmarshal(text, &o.value)
}

func (optional[T]) Schema(registry huma.Registry) *huma.Schema {
	return new(*registry.Schema(reflect.TypeFor[T](), true, ""))
}

// set reports whether the field has a value.
func (o optional[T]) set() bool { return o.given && !o.null }

// sum returns a whole number, or nil if there is none.
func sum(o optional[whole]) *int64 {
	if !o.set() {
		return nil
	}
	return new(int64(o.value))
}
