package products

import (
	"context"
	"database/sql"

	"lapse/shared/order"
	"lapse/shared/store"
)

const groupsTable = "product_groups"

// GroupsQuery adds those of the groups that exist to a map.
func GroupsQuery(db store.Conn, ids []string, into map[string]*order.Group) store.Query {
	if len(ids) == 0 {
		return store.Query{}
	}
	query := store.Select(db.From(groupsTable, store.Primary), "id, name, max_per_customer, on_sale").Where("id IN ?", ids)
	return store.Query{SQL: query, Scan: func(rows *sql.Rows) error {
		for rows.Next() {
			var group order.Group
			if err := rows.Scan(&group.ID, &group.Name, &group.MaxPerCustomer, &group.OnSale); err != nil {
				return err
			}
			into[group.ID] = &group
		}
		return nil
	}}
}

func readGroup(db store.Conn, id string) (*order.Group, error) {
	found := map[string]*order.Group{}
	if err := db.Run(GroupsQuery(db, []string{id}, found)); err != nil || found[id] != nil {
		return found[id], err
	}
	return nil, order.NotFound("group", id)
}

// GetGroup returns a group.
func GetGroup(ctx context.Context, s *store.Store, id string) (group *order.Group, err error) {
	err = s.Read(ctx, func(db store.Conn) error {
		group, err = readGroup(db, id)
		return err
	})
	return group, err
}

// ListGroups returns up to limit groups that follow an id.
func ListGroups(ctx context.Context, s *store.Store, after string, limit int) (found []order.Group, err error) {
	err = s.Read(ctx, func(db store.Conn) error {
		return db.From(groupsTable, store.Primary).Select("*").Where("id > ?", after).Order("id").Limit(limit).Find(&found).Error
	})
	return found, err
}

// PutGroup creates or replaces a group. Without onSale, a new group is on sale and another stays as it is.
func PutGroup(ctx context.Context, s *store.Store, group order.Group, onSale *bool) (*order.Group, error) {
	return s.Commit(ctx, func(tx *store.Tx) (*order.Group, error) {
		columns := []string{"name", "max_per_customer"}
		if group.OnSale = onSale == nil || *onSale; onSale != nil {
			columns = append(columns, "on_sale")
		}
		if err := tx.Table(groupsTable).Clauses(store.Overwrite("id", columns...)).Create(&group).Error; err != nil {
			return nil, err
		}
		if onSale != nil && *onSale {
			if err := resumeLines(tx, group.ID); err != nil {
				return nil, err
			}
		}
		return readGroup(tx.Conn, group.ID)
	})
}

// resumeLines makes the lines of a group's products due, since units may have gathered while its sale was stopped.
func resumeLines(tx *store.Tx, group string) error {
	var skus []string
	err := tx.From("products", "products_by_group").Where("group_id = ? AND waiting > 0", group).Order("sku").Pluck("sku", &skus).Error
	if err != nil || len(skus) == 0 {
		return err
	}
	now, err := tx.Now()
	if err != nil {
		return err
	}
	return tx.From("products", store.Primary).Where("sku IN ?", skus).Update("serve_at", now).Error
}
