package httpapi

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"lapse/order-api/internal/auth"
	"lapse/shared/order"
)

// schemes describe each kind of credential.
var schemes = []struct {
	kind   auth.Kind
	name   string
	scheme huma.SecurityScheme
}{
	{auth.Staff, "apiKey", huma.SecurityScheme{Type: "http", Scheme: "bearer", Description: "LAPSE_API_KEY, or a key from POST /v1/keys. Keep it on the server."}},
	{auth.Customer, "customerToken", huma.SecurityScheme{Type: "http", Scheme: "bearer", BearerFormat: "JWT", Description: "Opens one customer's orders."}},
	{auth.Link, "checkoutToken", huma.SecurityScheme{Type: "http", Scheme: "bearer", Description: "The part of checkout_url after #. Opens that order."}},
	{auth.Onlooker, "returnToken", huma.SecurityScheme{Type: "http", Scheme: "bearer", Description: "From the default return_url. Only shows that order."}},
	{auth.Staff, "consoleSession", huma.SecurityScheme{Type: "apiKey", In: "cookie", Name: auth.SessionCookie, Description: "The console's login."}},
}

func apiConfig() huma.Config {
	registry := huma.NewMapRegistry("#/components/schemas/", schemaName)
	registry.RegisterTypeAlias(reflect.TypeFor[order.Instant](), reflect.TypeFor[time.Time]())
	registry.RegisterTypeAlias(reflect.TypeFor[json.RawMessage](), reflect.TypeFor[anyObject]())
	registry.RegisterTypeAlias(reflect.TypeFor[order.Code](), reflect.TypeFor[anyCode]())
	registry.RegisterTypeAlias(reflect.TypeFor[order.EventType](), reflect.TypeFor[anyEventType]())
	components := &huma.Components{Schemas: registry, SecuritySchemes: map[string]*huma.SecurityScheme{}}
	for i := range schemes {
		components.SecuritySchemes[schemes[i].name] = &schemes[i].scheme
	}
	format := huma.Format{Unmarshal: decodeJSON, Marshal: encodeJSON}
	return huma.Config{
		OpenAPI: &huma.OpenAPI{OpenAPI: "3.1.0", Components: components, Info: &huma.Info{
			Title: "Lapse", Version: "1",
			Description: "Holds stock for an unpaid order, and closes the order at its deadline. " +
				"Money is an integer in minor units. Times are RFC 3339. Errors are RFC 9457 problems with a stable code.",
		}},
		Formats: map[string]huma.Format{jsonType: format, "json": format}, DefaultFormat: jsonType,
		RejectUnknownQueryParameters: true, // a misspelt filter would otherwise list everything
	}
}

// schemaName gives generated clients plain names: Order, OrderPage, NewOrder.
func schemaName(t reflect.Type, hint string) string {
	if t == reflect.TypeFor[*order.Offer]() {
		return "RecordedOffer" // Offer is the body of a PUT
	}
	name := strings.TrimSuffix(huma.DefaultSchemaNamer(t, hint), "View")
	if entry, paged := strings.CutPrefix(name, "Page"); paged {
		return cmp.Or(entry, "Order") + "Page"
	}
	return cmp.Or(name, "Order")
}

func securityOf(callers auth.Kind) (alternatives []map[string][]string) {
	for _, s := range schemes {
		if callers&s.kind != 0 {
			alternatives = append(alternatives, map[string][]string{s.name: {}})
		}
	}
	return alternatives
}

type anyObject struct{}

func (anyObject) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true}
}

type anyCode struct{}

func (anyCode) Schema(huma.Registry) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeString}
	for _, code := range slices.Sorted(maps.Keys(statusOf)) {
		schema.Enum = append(schema.Enum, string(code))
	}
	return schema
}

type anyEventType struct{}

func (anyEventType) Schema(huma.Registry) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeString}
	for _, kind := range order.EventTypes {
		schema.Enum = append(schema.Enum, string(kind))
	}
	return schema
}

const webhookOperation = "webhook"

// addWebhook describes the request that the consumers send.
func addWebhook(description *huma.OpenAPI) {
	header := func(name, meaning string) *huma.Param {
		return &huma.Param{Name: name, In: "header", Required: true, Description: meaning, Schema: &huma.Schema{Type: huma.TypeString}}
	}
	event := description.Components.Schemas.Schema(reflect.TypeFor[order.EventView](), true, "")
	description.Webhooks = map[string]*huma.PathItem{"LAPSE_WEBHOOK_URL": {Post: &huma.Operation{
		OperationID: webhookOperation, Tags: []string{"Events"}, Summary: "Receive an event",
		Description: "Lapse posts each event to your `LAPSE_WEBHOOK_URL`, at least once, signed with `LAPSE_WEBHOOK_SECRET`. " +
			"Make a secret with `echo whsec_$(openssl rand -base64 32)`.\n\n" +
			"Requests follow Standard Webhooks, whose libraries verify them. Without one: work out the signature from the raw body, " +
			"compare it in constant time, and refuse a timestamp that is more than five minutes from your clock. " +
			"This function takes the secret, the id and the timestamp, reads the body, and prints the signature.",
		Parameters: []*huma.Param{
			header("webhook-id", "The event's `id`, the same in every attempt. Ignore one that you have handled."),
			header("webhook-timestamp", "When this attempt was sent, in seconds since 1970."),
			header("webhook-signature", "`v1,` and the base64 of the HMAC-SHA256 of `id.timestamp.body`. The key is the part of the secret "+
				"after `whsec_`, decoded from base64. While two secrets are set there are two signatures, with a space between."),
		},
		RequestBody: &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{jsonType: {Schema: event}}},
		Responses: map[string]*huma.Response{"2XX": {
			Description: "Answer within 15 seconds, once your work is stored. After any other answer Lapse tries again, for three days.",
		}},
	}}}
}

// description completes the API's description at once, because running requests read its operations and schemas.
// Only the encoding waits until somebody asks.
func (s *server) description() http.Handler {
	description := s.api.OpenAPI()
	addWebhook(description)
	addErrorCodes(description)
	badSamples := addExamples(description)
	document := sync.OnceValues(func() ([]byte, error) {
		if badSamples != nil {
			return nil, badSamples
		}
		return json.MarshalIndent(withPlainTypes(description), "", "  ")
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, err := document()
		if err != nil {
			s.problemOf(r.Context(), err).write(w)
			return
		}
		w.Header().Set("Content-Type", jsonType)
		_, _ = w.Write(text) // the client has gone
	})
}
