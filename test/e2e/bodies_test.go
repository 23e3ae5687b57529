package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"lapse/test/client"
)

const savedBody = `{
  "customer_id": "Zoë",
  "amount": 1999,
  "currency": "EUR"
}
`

func TestBodiesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	s := onSQLite.open(t)
	const asJSON, byteOrderMark = "application/json", "\uFEFF"
	for name, test := range map[string]struct{ contentType, body string }{
		"byte-order mark":     {asJSON, byteOrderMark + savedBody},
		"CRLF":                {asJSON, strings.ReplaceAll(savedBody, "\n", "\r\n")},
		"lower-case currency": {asJSON, strings.Replace(savedBody, "EUR", "eur", 1)},
		"escaped letters":     {asJSON, strings.Replace(savedBody, "ë", `\u00eb`, 1)},
		"a whole float":       {asJSON, strings.Replace(savedBody, "1999", "1999.0", 1)},
		"an exponent":         {asJSON, strings.Replace(savedBody, "1999", "1.999e3", 1)},
		"null for unset":      {asJSON, strings.Replace(savedBody, "{", `{"items":null,"reference":null,"expires_at":null,"expires_in":null,"metadata":null,"payment":null,`, 1)},
		"a charset":           {"Application/JSON; charset=UTF-8", savedBody},
		"curl -d":             {"application/x-www-form-urlencoded", savedBody},
		"fetch with a string": {"text/plain;charset=UTF-8", savedBody},
		"no content type":     {"", savedBody},
	} {
		o, err := client.Decode[client.Order](s.With("Content-Type", test.contentType).Do(ctx, http.MethodPost, "/v1/orders", []byte(test.body)))
		if assert.NoError(t, err, name) {
			assert.Equal(t, []any{"Zoë", int64(1999), "EUR"}, []any{o.CustomerID, o.Amount, o.Currency}, name)
			assert.Empty(t, o.Metadata, name)
		}
	}

	product := byteOrderMark + "{\"name\":\"Mug\",\r\n\"price\":1,\"currency\":\"usd\",\"stock\":1}\r\n"
	assert.Equal(t, "USD", must(client.Decode[client.Product](s.Do(ctx, http.MethodPut, "/v1/products/"+unique("sku"), []byte(product))))(t).Currency)
	floats := `{"customer_id":"c","items":[{"sku":"` + s.stock(5) + `","quantity":2.0}],"expires_in":900.0,"reminders":[{"name":"a","after":60.0}]}`
	o := must(client.Decode[client.Order](s.post("/v1/orders", floats), nil))(t)
	assert.Equal(t, []int64{2, 900_000, 60}, []int64{o.Items[0].Quantity, o.ExpiresAt.Sub(o.CreatedAt).Milliseconds(), o.Reminders[0].After})
	assert.Equal(t, "ok", answer(s.post("/v1/orders/"+s.create(s.bare()).ID+"/cancel", "{}"), nil), "an action that takes no body")
}

func TestABodyInAnotherEncodingIsRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	s := onSQLite.open(t)
	for name, test := range map[string]struct {
		encoding encoding.Encoding
		customer string
	}{
		"UTF-16 from PowerShell": {unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "Zoë"},
		"UTF-16, big-endian":     {unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "Zoë"},
		"UTF-16 with no mark":    {unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "Zoe"},
		"Latin-1":                {charmap.ISO8859_1, "Zoë"},
		"GBK":                    {simplifiedchinese.GBK, "张三"},
	} {
		body := must(test.encoding.NewEncoder().String(strings.Replace(savedBody, "Zoë", test.customer, 1)))(t)
		response := s.post("/v1/orders", body)
		assert.Equal(t, malformed, answer(response, nil), name)
		assert.Contains(t, string(response.Body), "UTF-8", name)
	}
}

func TestSpellingsOfATime(t *testing.T) {
	t.Parallel()
	s := onSQLite.open(t)
	deadline := time.Now().Add(48 * time.Hour).Truncate(time.Hour).UTC()
	beijing := deadline.In(time.FixedZone("", 8*3600))
	create := func(spelling string) (client.Order, error) {
		return client.Decode[client.Order](s.post("/v1/orders", `{"customer_id":"c","amount":1,"currency":"EUR","expires_at":"`+spelling+`"}`), nil)
	}
	for _, spelling := range []string{
		deadline.Format(time.RFC3339),
		strings.ToLower(deadline.Format(time.RFC3339)),
		deadline.Format("2006-01-02T15:04:05.0000000-07:00"), // .NET
		deadline.Format("2006-01-02 15:04:05 UTC"),           // Ruby
		deadline.Format("2006-01-02T15:04Z"),                 // Java
		beijing.Format(time.RFC3339),
		beijing.Format("2006-01-02 15:04:05-07:00"), // Python
		beijing.Format("2006-01-02 15:04:05-07"),    // PostgreSQL
		beijing.Format("2006-01-02T15:04:05-0700"),  // strftime
	} {
		if o, err := create(spelling); assert.NoError(t, err, spelling) {
			assert.Equal(t, deadline, o.ExpiresAt, spelling)
		}
	}
	for layout, cause := range map[string]string{
		"2006-01-02T15:04:05": "time zone", time.DateTime: "time zone", time.DateOnly: "time zone", "01/02/2006 15:04 MST": "RFC 3339",
	} {
		o, err := create(deadline.Format(layout))
		assert.Equal(t, invalid+"expires_at", answer(o, err), layout)
		assert.ErrorContains(t, err, cause, layout)
	}
}
