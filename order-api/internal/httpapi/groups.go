package httpapi

import (
	"cmp"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"lapse/order-api/internal/auth"
	"lapse/shared/order"
	"lapse/shared/store/products"
)

const groupList = "groups"

type groupRules struct {
	Name           string `json:"name" example:"Saturday's show" minLength:"1" maxLength:"200"`
	MaxPerCustomer whole  `json:"max_per_customer,omitempty" minimum:"1" maximum:"1000000000000" doc:"Units awaited, held and sold, over all its products."`
	OnSale         *bool  `json:"on_sale,omitempty" doc:"false stops the sale of all its products. Left out, it stays as it is, and is true for a new group."`
	ID             string `json:"id,omitempty" readOnly:"true" doc:"If given, it must be the path's."`
}

type groupPath struct {
	ID string `path:"id"`
}

type putGroupInput struct {
	ID   string `path:"id" doc:"1 to 64 letters, digits and - _ . :"`
	Body groupRules
}

func (s *server) routeGroups() {
	s.route(auth.Admin, huma.Operation{
		OperationID: "putGroup", Method: http.MethodPut, Path: "/v1/groups/{id}", Tags: productTags, Summary: "Create or replace a group of products",
		Description: "A product joins it through its own field group.",
	}, s.putGroup)
	s.route(auth.Staff|auth.Customer, huma.Operation{
		OperationID: "getGroup", Method: http.MethodGet, Path: "/v1/groups/{id}", Tags: productTags, Summary: "Get a group",
	}, s.getGroup)
	s.route(auth.Staff, huma.Operation{
		OperationID: "listGroups", Method: http.MethodGet, Path: "/v1/groups", Tags: productTags, Summary: "List groups by id",
	}, s.listGroups)
}

func (s *server) putGroup(ctx context.Context, in *putGroupInput) (*reply[*order.Group], error) {
	if cmp.Or(in.Body.ID, in.ID) != in.ID {
		return nil, order.Invalid("id", "differs from the one in the path")
	}
	if err := cmp.Or(checkName("id", in.ID), checkLabel("name", in.Body.Name)); err != nil {
		return nil, err
	}
	group, err := products.PutGroup(ctx, s.Store, order.Group{ID: in.ID, Name: in.Body.Name, MaxPerCustomer: int64(in.Body.MaxPerCustomer)}, in.Body.OnSale)
	if err == nil && group.OnSale {
		_ = s.Orders.ServeDueLines(ctx) // if this fails, the consumer does it within a second
	}
	return &reply[*order.Group]{group}, err
}

func (s *server) getGroup(ctx context.Context, in *groupPath) (*reply[*order.Group], error) {
	group, err := products.GetGroup(ctx, s.Store, in.ID)
	return &reply[*order.Group]{group}, err
}

func (s *server) listGroups(ctx context.Context, in *Paging) (*reply[page[order.Group]], error) {
	after, err := parseCursor(groupList, in.Cursor)
	if err != nil {
		return nil, err
	}
	groups, err := products.ListGroups(ctx, s.Store, after, in.Limit+1)
	return pageOf(groupList, groups, in.Limit, func(g *order.Group) (order.Group, string) { return *g, g.ID }), err
}
