package provider_test

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/shared/provider"
)

// slow takes its time over every call. The tests run on synctest's clock, so times are exact.
type slow struct {
	takes time.Duration
	asked atomic.Int64
}

func (s *slow) wait(ctx context.Context) error {
	s.asked.Add(1)
	select {
	case <-time.After(s.takes):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *slow) Terms() provider.Terms { return provider.Terms{Receipt: "thanks"} }

func (s *slow) Create(ctx context.Context, payment provider.Payment) (provider.Opened, error) {
	return provider.Opened{Handle: payment.ID}, s.wait(ctx)
}

func (s *slow) Query(ctx context.Context, payment provider.Payment) (order.Report, error) {
	return order.Report{Reference: payment.ID}, s.wait(ctx)
}

func (s *slow) Close(ctx context.Context, _ provider.Payment) error { return s.wait(ctx) }

func (s *slow) Refund(ctx context.Context, _ provider.Refund) (order.RefundOutcome, error) {
	return order.RefundPending, s.wait(ctx)
}

func (s *slow) Verify(ctx context.Context, _ http.Header, _ []byte) (provider.Notice, error) {
	return provider.Notice{}, s.wait(ctx)
}

func TestLimitPassesResultsOnAndObservesCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls []string
		limited := provider.Limit(&slow{takes: time.Second}, provider.Limits{}, func(call string, took time.Duration, err error) {
			calls = append(calls, call)
			require.Equal(t, time.Second, took)
			require.NoError(t, err)
		})
		payment := provider.Payment{ID: "P"}
		opened, _ := limited.Create(t.Context(), payment)
		report, _ := limited.Query(t.Context(), payment)
		require.NoError(t, limited.Close(t.Context(), payment))
		outcome, _ := limited.Refund(t.Context(), provider.Refund{})

		require.Equal(t, "P", opened.Handle)
		require.Equal(t, "P", report.Reference)
		require.Equal(t, order.RefundPending, outcome)
		require.Equal(t, "thanks", limited.Terms().Receipt)
		require.Equal(t, []string{"create", "query", "close", "refund"}, calls)
	})
}

func TestLimitTellsBusyFromUnanswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := &slow{takes: time.Hour}
		limited := provider.Limit(inner, provider.Limits{Timeout: 10 * time.Second, Concurrency: 2}, nil)
		began := time.Now()
		for range 2 {
			go func() {
				err := limited.Close(t.Context(), provider.Payment{})
				assert.ErrorIs(t, err, context.DeadlineExceeded)
				assert.NotErrorIs(t, err, provider.ErrBusy)
				assert.Equal(t, 10*time.Second, time.Since(began))
			}()
		}
		synctest.Wait()

		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, limited.Close(impatient, provider.Payment{}), provider.ErrBusy)
		require.ErrorIs(t, limited.Close(t.Context(), provider.Payment{}), provider.ErrBusy)
		require.Equal(t, (1+5)*time.Second, time.Since(began))
		require.EqualValues(t, 2, inner.asked.Load())

		_, err := limited.Verify(t.Context(), nil, nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.EqualValues(t, 3, inner.asked.Load(), "a callback needs no slot")
		require.NotErrorIs(t, limited.Close(t.Context(), provider.Payment{}), provider.ErrBusy, "the slots are free again")
	})
}

func TestLimitPacesCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := &slow{}
		limited := provider.Limit(inner, provider.Limits{Timeout: 4 * time.Second, Concurrency: 100, PerSecond: 8}, nil)
		var busy atomic.Int64
		for round := range int64(3) { // a call that is turned away must give its slot back
			var group sync.WaitGroup
			for range 100 {
				group.Go(func() {
					if err := limited.Close(t.Context(), provider.Payment{}); err != nil {
						assert.ErrorIs(t, err, provider.ErrBusy)
						busy.Add(1)
					}
				})
			}
			group.Wait()
			require.InDelta(t, (round+1)*(2+2*8), inner.asked.Load(), float64(round+1), "a burst, then two seconds' worth")
			require.Equal(t, (round+1)*100, inner.asked.Load()+busy.Load())
			time.Sleep(time.Minute)
		}
	})
}
