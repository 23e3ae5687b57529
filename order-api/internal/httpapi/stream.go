package httpapi

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"reflect"
	"runtime"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/goccy/go-json"

	"lapse/order-api/internal/auth"
	"lapse/shared/batch"
	"lapse/shared/order"
)

const (
	streamOperation = "streamOrder"
	eventStreamType = "text/event-stream"
	// heartbeat keeps proxies from ending a quiet stream, and finds clients that have gone.
	heartbeat     = 20 * time.Second
	writePatience = 10 * time.Second
)

type streamInput struct {
	OrderPath
	Token string `query:"token" doc:"A customer or checkout token, for EventSource, which cannot send a header."`
}

func (s *server) routeStream() {
	schema := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[order.View](), true, "")
	s.route(auth.Staff|auth.Buyer|auth.Onlooker, huma.Operation{
		OperationID: streamOperation, Method: http.MethodGet, Path: "/v1/orders/{id}/stream", Tags: orderTags, Summary: "Follow an order",
		Description: "Server-sent events. The data of each is the order: first as it stands, and then at each change. " +
			"While it waits in line it also comes when its position changes, once a second at most.",
		Responses: map[string]*huma.Response{"200": {Description: "The stream", Content: map[string]*huma.MediaType{eventStreamType: {Schema: schema}}}},
	}, s.stream)
}

func (s *server) stream(ctx context.Context, in *streamInput) (*huma.StreamResponse, error) {
	caller := callerOf(ctx)
	// Watching comes before reading, so that no change falls between the two.
	events, leave, err := s.hub.Watch(caller, in.ID)
	if err != nil {
		return nil, err
	}
	snapshot, err := s.lookup.Get(ctx, caller, in.ID)
	if err != nil {
		leave()
		return nil, err
	}
	exchange, view := exchangeOf(ctx), s.view(caller, snapshot)
	return &huma.StreamResponse{Body: func(response huma.Context) {
		response.SetHeader("Content-Type", eventStreamType)
		response.SetHeader("X-Accel-Buffering", "no")       // for nginx
		response.SetHeader("Transfer-Encoding", "identity") // the body ends with the connection
		response.SetStatus(http.StatusOK)
		// Taking the connection over frees the server's buffers and deep stack, which are most of a stream's memory.
		conn, _, err := http.NewResponseController(exchange).Hijack()
		if err != nil {
			leave()
			return
		}
		w := eventWriter{conn, s.capacity}
		first, version, link := w.send(func() order.View { return view }), view.Version, view.CheckoutURL
		var inLine place
		if snapshot.Status == order.Waiting {
			inLine.view = new(view)
			inLine.moves, inLine.leave = s.lines.Follow(snapshot.Order)
		}
		go func() {
			defer conn.Close()
			defer leave()
			defer inLine.end()
			if first == nil {
				s.follow(w, caller, version, link, events, &inLine)
			}
		}()
	}}, nil
}

// follow ends when the client leaves or falls behind, when its credential ends, and when the process stops.
// It keeps no order while it waits, since a large one is many times the size of a stream.
func (s *server) follow(w eventWriter, caller auth.Caller, version int, link string, events <-chan *order.Record, inLine *place) {
	over := make(chan struct{})
	go func() {
		defer close(over)
		// A client sends nothing more, so the read ends when it leaves, or at the deadline if there is one.
		if w.SetReadDeadline(caller.ExpiresAt) == nil {
			_, _ = w.Read(make([]byte, 1))
		}
	}()
	beats := time.NewTicker(heartbeat)
	defer beats.Stop()
	var rechecks <-chan time.Time
	if caller.Revocable() {
		rechecks = time.Tick(auth.RecheckEvery)
	}
	for err := error(nil); err == nil; {
		select {
		case record, open := <-events:
			if !open {
				return
			}
			if record.Sequence > version {
				version = record.Sequence
				err = w.send(func() order.View {
					view := viewFor(caller, record.View(link).Data)
					view.RemainingMS = max(0, min(view.RemainingMS, int64(view.ExpiresAt-order.InstantOf(s.Store.Clock()))))
					return inLine.note(view)
				})
			}
		case position := <-inLine.moves:
			if position != inLine.view.Position {
				inLine.view.Position = position
				err = w.send(func() order.View { return *inLine.view })
			}
		case <-beats.C:
			err = w.write([]byte(":\n\n"))
		case <-rechecks:
			if !s.Keyring.Admits(caller) {
				return
			}
		case <-over:
			return
		case <-s.stopping:
			return
		}
	}
}

// place is a stream's part in its order's line. It is the zero value once the order is not waiting.
type place struct {
	view  *order.View // as last sent
	moves <-chan int64
	leave func()
}

// note gives an event's order the position that is known, or ends the place if the order has left the line.
func (p *place) note(view order.View) order.View {
	if view.Status != order.Waiting || p.view == nil {
		p.end()
		return view
	}
	view.Position, p.view = p.view.Position, &view
	return view
}

func (p *place) end() {
	if p.leave != nil {
		p.leave()
	}
	*p = place{}
}

type eventWriter struct {
	net.Conn
	capacity *capacity
}

// encoders make the messages of all streams, a few at a time. That takes a deep stack, which a stream would keep.
var encoders = make(chan struct{}, runtime.GOMAXPROCS(0))

func (w eventWriter) send(view func() order.View) error {
	message, done := bytes.NewBufferString("data: "), make(chan error)
	encoders <- struct{}{}
	go func() { done <- json.NewEncoder(message).Encode(view()) }()
	err := <-done
	<-encoders
	if err != nil {
		return err
	}
	if message.Len() > smallBytes && w.capacity.congested() {
		return batch.ErrFull // the client reconnects
	}
	return w.write(append(message.Bytes(), '\n'))
}

func (w eventWriter) write(data []byte) error {
	if err := w.SetWriteDeadline(time.Now().Add(writePatience)); err != nil {
		return err
	}
	_, err := w.capacity.write(w.Conn, data)
	return err
}
