package httpapi

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"go.uber.org/zap"

	"lapse/order-api/internal/auth"
	"lapse/shared/store/keys"
)

const keyList = "keys"

type newKey struct {
	Name string    `json:"name" example:"Ann" minLength:"1" maxLength:"100" doc:"Who or what uses it. Events and product history give it as actor_name."`
	Role keys.Role `json:"role" example:"support" enum:"admin,support,viewer" doc:"admin may do everything. support reads, and acts on existing orders and on deliveries. viewer only reads, and gets no checkout link."`
}

type issuedKey struct {
	keys.Key
	Secret string `json:"key" doc:"Send it as the bearer, or sign in to the console with it. It is shown only this once."`
}

type keyPath struct {
	ID string `path:"id" doc:"The key's id."`
}

func (s *server) routeKeys() {
	tags := []string{"Keys"}
	s.route(auth.Admin, huma.Operation{
		OperationID: "createKey", Method: http.MethodPost, Path: "/v1/keys", DefaultStatus: http.StatusCreated, Tags: tags,
		Summary: "Make an API key for a person or a program", Description: "It works at once, on every instance.",
	}, s.createKey)
	s.route(auth.Admin, huma.Operation{
		OperationID: "listKeys", Method: http.MethodGet, Path: "/v1/keys", Tags: tags,
		Summary: "List keys, oldest first", Description: "Those of LAPSE_API_KEY are not listed.",
	}, s.listKeys)
	s.route(auth.Admin, huma.Operation{
		OperationID: "deleteKey", Method: http.MethodDelete, Path: "/v1/keys/{id}", Tags: tags, Summary: "Remove a key",
		Description: "The key, its console sessions and its streams end on every instance within 5 s. One that was removed already gives 204 too.",
	}, s.deleteKey)
}

func (s *server) createKey(ctx context.Context, in *struct{ Body newKey }) (*reply[issuedKey], error) {
	if err := checkLabel("name", in.Body.Name); err != nil {
		return nil, err
	}
	key, secret, err := s.Keyring.Add(ctx, strings.TrimSpace(in.Body.Name), in.Body.Role)
	if err != nil {
		return nil, err
	}
	s.Log.Info("key made", zap.String("key_id", key.ID), zap.String("name", key.Name), zap.String("role", string(key.Role)), zap.String("by", callerOf(ctx).Name))
	return &reply[issuedKey]{issuedKey{key, secret}}, nil
}

func (s *server) listKeys(ctx context.Context, in *Paging) (*reply[page[keys.Key]], error) {
	after, err := parseCursor(keyList, in.Cursor)
	if err != nil {
		return nil, err
	}
	found, err := keys.List(ctx, s.Store, after, in.Limit+1)
	return pageOf(keyList, found, in.Limit, func(key *keys.Key) (keys.Key, string) { return *key, key.ID }), err
}

func (s *server) deleteKey(ctx context.Context, in *keyPath) (*struct{}, error) {
	if err := s.Keyring.Remove(ctx, in.ID); err != nil {
		return nil, err
	}
	s.Log.Info("key removed", zap.String("key_id", in.ID), zap.String("by", callerOf(ctx).Name))
	return &struct{}{}, nil
}
