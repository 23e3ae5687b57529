package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/negotiation"
	"github.com/goccy/go-json"
	"go.uber.org/zap"

	"lapse/order-api/internal/auth"
	"lapse/order-api/internal/statement"
	"lapse/shared/order"
	"lapse/shared/store/ledger"
)

const (
	transactionList = "transactions"
	csvType         = "text/csv"
	csvPage         = 2000
)

type listTransactionsInput struct {
	From     string `query:"from" maxLength:"64" doc:"An RFC 3339 time with its zone."`
	To       string `query:"to" maxLength:"64" doc:"Likewise. It is not included."`
	Provider string `query:"provider" enum:"gateway,wechat,alipay,stripe,sandbox,external"`
	Accept   string `header:"Accept" doc:"text/csv gives all of them at once, for a spreadsheet."`
	Paging
}

func (s *server) routeTransactions() {
	schema := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[page[order.Transaction]](), true, "")
	s.route(auth.Staff, huma.Operation{
		OperationID: "listTransactions", Method: http.MethodGet, Path: "/v1/transactions", Tags: []string{"Payments"},
		Summary: "List payments and refunds, oldest first", Description: "All money that was taken, and every refund that succeeded.",
		Responses: map[string]*huma.Response{"200": {Description: "The ledger", Content: map[string]*huma.MediaType{jsonType: {Schema: schema}, csvType: {}}}},
	}, s.listTransactions)
}

func (s *server) listTransactions(ctx context.Context, in *listTransactionsInput) (*huma.StreamResponse, error) {
	filter, err := in.filter()
	if err != nil {
		return nil, err
	}
	asCSV := negotiation.SelectQValueFast(in.Accept, []string{jsonType, csvType}) == csvType
	if asCSV {
		filter.Limit = csvPage
	}
	found, err := ledger.List(ctx, s.Store, filter)
	return &huma.StreamResponse{Body: func(response huma.Context) {
		if asCSV {
			s.streamCSV(ctx, filter, found)
			return
		}
		response.SetHeader("Content-Type", jsonType)
		body := pageOf(transactionList, found, in.Limit, func(t *order.Transaction) (order.Transaction, string) {
			return *t, strconv.FormatInt(int64(t.At), 10) + " " + t.ID
		}).Body
		_ = json.NewEncoder(response.BodyWriter()).Encode(body) // the client has gone
	}}, err
}

func (in *listTransactionsInput) filter() (ledger.Filter, error) {
	filter := ledger.Filter{Provider: in.Provider, Limit: in.Limit + 1}
	var badFrom, badTo error
	filter.From, badFrom = parseInstant("from", in.From)
	filter.To, badTo = parseInstant("to", in.To)
	after, badCursor := parseCursor(transactionList, in.Cursor)
	if filter.To != 0 && filter.To <= filter.From {
		badTo = order.Invalid("to", "must be after from, and is not included")
	}
	if after != "" {
		at, id, _ := strings.Cut(after, " ")
		instant, err := strconv.ParseInt(at, 10, 64)
		if filter.From, filter.AfterID = order.Instant(instant), id; err != nil {
			badCursor = errCursor
		}
	}
	return filter, cmp.Or(badFrom, badTo, badCursor)
}

// streamCSV writes page after page. If the database fails midway it breaks the connection, so that nobody takes a part for the whole.
func (s *server) streamCSV(ctx context.Context, filter ledger.Filter, found []order.Transaction) {
	w := exchangeOf(ctx)
	w.Header().Set("Content-Type", csvType+"; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="transactions.csv"`)
	sheet := statement.NewWriter(w)
	for {
		if http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute)) != nil || sheet.Write(found) != nil || len(found) < filter.Limit {
			return
		}
		last := found[len(found)-1]
		filter.From, filter.AfterID = last.At, last.ID
		var err error
		if found, err = ledger.List(ctx, s.Store, filter); err != nil {
			s.Log.Warn("an export was broken off", zap.String("request_id", w.id), zap.Error(err))
			panic(http.ErrAbortHandler)
		}
	}
}
