package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"

	"gorm.io/gorm"
)

// A round trip costs more than most of Lapse's statements, and products stay locked through every one. So a
// transaction holds its writes back, and sends them with its next read or its COMMIT. The server runs them in
// order and stops at the first that fails, so only the moment at which an error shows is different.

// Each round trip of a transaction starts with one of these, which tells its session whether it is the first.
const begin, goingOn = "BEGIN;", "/* on */"

// pipelinedPool is a pool whose transactions are pipelines.
type pipelinedPool struct{ *sql.DB }

// BeginTx is for GORM.
func (p pipelinedPool) BeginTx(ctx context.Context, _ *sql.TxOptions) (gorm.ConnPool, error) {
	conn, err := p.Conn(ctx)
	return &pipeline{conn: conn, ctx: ctx, start: begin}, err
}

type pipeline struct {
	conn *sql.Conn // nil once the transaction has ended
	// ctx is looked at between round trips. The driver's time-outs bound each one, at less cost than watching ctx.
	ctx        context.Context
	start      string // of the next round trip
	statements []string
	args       []any
}

// ExecContext holds the statement back, and so cannot tell how many rows it affects.
func (p *pipeline) ExecContext(_ context.Context, statement string, args ...any) (sql.Result, error) {
	p.statements, p.args = append(p.statements, statement), append(p.args, args...)
	return driver.ResultNoRows, p.ctx.Err()
}

func (p *pipeline) QueryContext(_ context.Context, query string, args ...any) (*sql.Rows, error) {
	if err := p.ctx.Err(); err != nil {
		return nil, err
	}
	query, args = p.flush(query, args)
	return p.conn.QueryContext(context.Background(), query, args...)
}

func (p *pipeline) QueryRowContext(_ context.Context, query string, args ...any) *sql.Row {
	query, args = p.flush(query, args)
	return p.conn.QueryRowContext(context.Background(), query, args...)
}

func (p *pipeline) PrepareContext(context.Context, string) (*sql.Stmt, error) {
	return nil, errors.ErrUnsupported
}

func (p *pipeline) Commit() error {
	err := p.ctx.Err()
	if err == nil {
		statements, args := p.flush("COMMIT", nil)
		_, err = p.conn.ExecContext(context.Background(), statements, args...)
	}
	if err != nil {
		_ = p.Rollback() // the first error is the cause
		return err
	}
	return p.end()
}

// Rollback does nothing after the end. A connection that it fails on is never used again.
func (p *pipeline) Rollback() error {
	if p.conn == nil {
		return nil
	}
	if _, err := p.conn.ExecContext(context.Background(), "ROLLBACK"); err != nil {
		_ = p.conn.Raw(func(any) error { return driver.ErrBadConn }) // this is how to tell the pool
	}
	return p.end()
}

func (p *pipeline) flush(last string, lastArgs []any) (statements string, args []any) {
	p.statements, p.args = append(p.statements, last), append(p.args, lastArgs...)
	statements, args = p.start+strings.Join(p.statements, ";"), p.args
	p.start, p.statements, p.args = goingOn, nil, nil
	return statements, args
}

func (p *pipeline) end() error {
	conn := p.conn
	p.conn = nil
	return conn.Close()
}
