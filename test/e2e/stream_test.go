package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"lapse/test/client"
	"lapse/test/stack"
)

func (s shop) stream(caller *client.Client, id string) *client.Stream {
	s.t.Helper()
	bounded, cancel := context.WithTimeout(ctx, stack.Patience)
	s.t.Cleanup(cancel)
	return must(caller.Stream(bounded, id))(s.t)
}

func TestTheStreamShowsChangesThatOtherProcessesMake(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		request := s.bare()
		request.Metadata = []byte(`{"margin":30}`)
		o := s.create(request)
		shopStream, buyerStream := s.stream(s.api(1), o.ID), s.stream(s.api(1).As(o.CheckoutToken()), o.ID)
		assertNext := func(version int) {
			t.Helper()
			forShop, forBuyer := must(shopStream.Next())(t), must(buyerStream.Next())(t)
			assert.Equal(t, []int{version, version}, []int{forShop.Version, forBuyer.Version})
			assert.Equal(t, request.Metadata, forShop.Metadata)
			assert.Empty(t, forBuyer.Metadata)
		}
		assertNext(1)
		must(s.Extend(ctx, o.ID, client.Deadline{ExpiresIn: 900}))(t)
		assertNext(2)
		s.expire(o.ID)
		assert.Equal(t, "timer", must(shopStream.Until(client.Closed))(t).ClosedBy)
		assert.Equal(t, "expired", must(buyerStream.Until(client.Closed))(t).CloseReason)
	})
}

func TestAStreamThatOpensDuringAChangeDoesNotMissIt(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		for range 5 {
			id := s.create(s.bare()).ID
			paid := make(chan string, 1)
			go func() { paid <- answer(s.MarkPaid(ctx, id, "receipt")) }()
			assert.Equal(t, 2, must(s.stream(s.api(1), id).Until(client.Paid))(t).Version)
			assert.Equal(t, "ok", <-paid)
		}
	})
}

// A browser's EventSource cannot send a header.
func TestOnlyTheStreamTakesATokenInTheURLAndNeverTheKey(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		o := s.create(s.bare())
		path := s.URL + "/v1/orders/" + o.ID
		for url, want := range map[string]int{
			path + "/stream?token=" + o.CheckoutToken():     http.StatusOK,
			path + "/stream?token=" + s.buyer().Token:       http.StatusOK,
			path + "/stream?token=" + s.in(t).buyer().Token: http.StatusNotFound,
			path + "/stream?token=" + apiKey:                http.StatusUnauthorized,
			path + "?token=" + o.CheckoutToken():            http.StatusUnauthorized,
		} {
			reply, err := s.HTTP.Get(url)
			if assert.NoError(t, err) {
				assert.Equal(t, want, reply.StatusCode, url)
				assert.Equal(t, want == http.StatusOK, reply.Header.Get("Content-Type") == "text/event-stream", url)
				assert.NoError(t, reply.Body.Close())
			}
		}
	})
}

func TestAStreamEndsWithItsToken(t *testing.T) {
	t.Parallel()
	s := onSQLite.open(t)
	id := s.create(s.bare()).ID
	bounded, cancel := context.WithTimeout(ctx, stack.Patience)
	defer cancel()
	var stream *client.Stream
	inTime(t, func(seconds int64) (err error) {
		claims := fmt.Sprintf(`{"sub":%q,"exp":%d}`, s.customer, time.Now().Unix()+seconds+1)
		stream, err = s.As(signToken("HS256", claims, tokenSecret)).Stream(bounded, id)
		return err
	})
	must(stream.Next())(t)
	_, err := stream.Next()
	assert.ErrorIs(t, err, io.EOF)
}
