package store

import "github.com/goccy/go-json"

// JSON is a value as a column holds it: what encoding/json would write, in a third of the time.
func JSON[T any](value T) (string, error) {
	text, err := json.Marshal(value)
	return string(text), err
}

// FromJSON reads what JSON wrote.
func FromJSON[T any](text string, into *T) error { return json.Unmarshal([]byte(text), into) }
