package httpapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"lapse/order-api/internal/auth"
	"lapse/shared/order"
	"lapse/shared/store/keys"
)

const defaultTokenLife, demoTokenLife = time.Hour, 24 * time.Hour

type newCustomerToken struct {
	CustomerID label `json:"customer_id" doc:"Up to 128 characters."`
	ExpiresIn  whole `json:"expires_in,omitempty" minimum:"1" maximum:"2592000" doc:"Seconds, up to 30 days. Default: an hour."`
}

type customerToken struct {
	Token      string        `json:"token" doc:"A JWT for the customer's browser or app to send as a bearer."`
	CustomerID string        `json:"customer_id"`
	ExpiresAt  order.Instant `json:"expires_at"`
}

type login struct {
	APIKey string `json:"api_key"`
}

type signedIn struct {
	Name string    `json:"name"` // empty for LAPSE_API_KEY
	Role keys.Role `json:"role"`
}

type cookieOutput struct {
	Cookie http.Cookie `header:"Set-Cookie"`
}

func (s *server) routeSessions() {
	s.route(auth.Admin, huma.Operation{
		OperationID: "createCustomerToken", Method: http.MethodPost, Path: "/v1/customer-tokens", DefaultStatus: http.StatusCreated,
		Tags: []string{"Customers"}, Summary: "Make a token for a customer's frontend",
	}, s.createCustomerToken)

	// These serve Lapse's own pages, and are no part of the API.
	const session = "/console/session"
	s.route(anyone, huma.Operation{Method: http.MethodPost, Path: session, Hidden: true}, s.login)
	s.route(anyone, huma.Operation{Method: http.MethodDelete, Path: session, Hidden: true}, s.logout)
	s.route(auth.Staff, huma.Operation{Method: http.MethodGet, Path: session, Hidden: true},
		func(ctx context.Context, _ *struct{}) (*reply[signedIn], error) {
			return &reply[signedIn]{signedIn{callerOf(ctx).Name, callerOf(ctx).Role()}}, nil
		})
	if s.Demo {
		s.route(anyone, huma.Operation{Method: http.MethodPost, Path: "/demo/session", DefaultStatus: http.StatusCreated, Hidden: true},
			func(context.Context, *struct{}) (*reply[customerToken], error) {
				return s.tokenReply("demo-"+strings.ToLower(rand.Text()[:10]), demoTokenLife)
			})
	}
}

func (s *server) createCustomerToken(_ context.Context, in *struct{ Body newCustomerToken }) (*reply[customerToken], error) {
	if in.Body.CustomerID == "" {
		return nil, order.Invalid("customer_id", "is required")
	}
	if err := in.Body.CustomerID.check("customer_id"); err != nil {
		return nil, err
	}
	return s.tokenReply(string(in.Body.CustomerID), cmp.Or(time.Duration(in.Body.ExpiresIn)*time.Second, defaultTokenLife))
}

func (s *server) tokenReply(customerID string, life time.Duration) (*reply[customerToken], error) {
	token, end, err := s.Auth.CustomerToken(customerID, life)
	return &reply[customerToken]{customerToken{token, customerID, order.InstantOf(end)}}, err
}

func (s *server) login(ctx context.Context, in *struct{ Body login }) (*cookieOutput, error) {
	if err := s.Auth.CheckSameSite(exchangeOf(ctx).request); err != nil {
		return nil, err
	}
	cookie, err := s.Auth.Login(ctx, in.Body.APIKey)
	if refusal, refused := errors.AsType[auth.Refusal](err); refused {
		return nil, &order.Error{Code: codeUnauthorized, Field: "api_key", Message: string(refusal)}
	}
	return &cookieOutput{cookie}, err
}

func (s *server) logout(ctx context.Context, _ *struct{}) (*cookieOutput, error) {
	request := exchangeOf(ctx).request
	if err := s.Auth.CheckSameSite(request); err != nil {
		return nil, err
	}
	cookie, err := s.Auth.Logout(request)
	return &cookieOutput{cookie}, err
}
