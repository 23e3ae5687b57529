// Package reconcile does claimed provider work. Each provider has its own workers, so a slow one delays only its own orders.
package reconcile

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"lapse/shared/lifecycle"
	"lapse/shared/order"
	"lapse/shared/timer"
)

const (
	workersPerProvider = 64
	// capacity bounds each queue. Work that finds no room, or is left at a stop, is due again when its claim runs out.
	capacity = 20_000
	drainFor = 5 * time.Second
)

// Workers run until their context ends.
type Workers struct {
	ctx     context.Context
	orders  *lifecycle.Service
	running sync.WaitGroup

	mu      sync.Mutex
	lanes   map[string]*lane
	waiting map[string]job // by payment, so that one claimed again while it waits is done once
}

// lane is one provider's queues of payment ids. Stock and money wait on closes and refunds, so those go first.
type lane struct{ urgent, routine chan string }

type job struct {
	task    order.Task
	trigger order.Trigger
}

// New returns workers that start when there is work.
func New(ctx context.Context, orders *lifecycle.Service) *Workers {
	return &Workers{ctx: ctx, orders: orders, lanes: map[string]*lane{}, waiting: map[string]job{}}
}

// Submit queues a task, and never blocks.
func (w *Workers) Submit(task order.Task, trigger order.Trigger) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		return
	}
	id := task.Payment.ID
	if earlier, queued := w.waiting[id]; queued && earlier.task.Kind == task.Kind {
		w.waiting[id] = job{task, trigger}
		return
	}
	l := w.laneOf(task.Payment.Provider)
	queue := l.urgent
	if task.Kind == order.TaskAsk {
		queue = l.routine
	}
	select {
	case queue <- id:
		w.waiting[id] = job{task, trigger}
	default:
	}
}

// Wait returns when the context has ended and the running tasks are done.
func (w *Workers) Wait() { w.running.Wait() }

func (w *Workers) laneOf(provider string) *lane {
	if w.lanes[provider] == nil {
		l := &lane{make(chan string, capacity), make(chan string, capacity)}
		w.lanes[provider] = l
		for range workersPerProvider {
			w.running.Go(func() { w.work(l) })
		}
	}
	return w.lanes[provider]
}

func (w *Workers) work(l *lane) {
	draining, cancel := timer.WithGrace(w.ctx, drainFor)
	defer cancel()
	for w.ctx.Err() == nil {
		select {
		case id := <-l.urgent:
			w.perform(draining, id)
			continue
		default:
		}
		select {
		case id := <-l.urgent:
			w.perform(draining, id)
		case id := <-l.routine:
			w.perform(draining, id)
		case <-w.ctx.Done():
		}
	}
}

func (w *Workers) perform(ctx context.Context, paymentID string) {
	w.mu.Lock()
	next, found := w.waiting[paymentID]
	delete(w.waiting, paymentID)
	w.mu.Unlock()
	if !found {
		return
	}
	if _, err := w.orders.Perform(ctx, next.task, next.trigger); err != nil && !errors.Is(err, lifecycle.ErrNoAnswer) {
		w.orders.Log.Warn("storing a provider's answer failed", zap.String("order_id", next.task.Order.ID), zap.Error(err))
	}
}
