package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
)

// The demo uses the HTTP routes as any application would.

const receiveAtOnce = 1000

type order struct {
	Body string `json:"body"`
}

// send returns once n orders, numbered from first, are on the site's disk.
func (s *site) send(ctx context.Context, first, n int) error {
	orders := make([]order, n)
	for i := range orders {
		orders[i].Body = strconv.Itoa(first + i)
	}
	body, _ := json.Marshal(orders) // text always encodes
	_, err := call[struct{}](ctx, s, http.MethodPost, "/v1/queues/orders/messages", body)
	return err
}

func (s *site) receive(ctx context.Context) (bodies []string, err error) {
	answer, err := call[struct{ Messages []order }](ctx, s, http.MethodPost, fmt.Sprint("/v1/queues/orders/receive?ack=auto&wait=0s&max=", receiveAtOnce), nil)
	for _, m := range answer.Messages {
		bodies = append(bodies, m.Body)
	}
	return bodies, err
}

func (s *site) backlog(ctx context.Context) (int, error) {
	answer, err := call[struct{ Pending int }](ctx, s, http.MethodGet, "/v1/saf/orders", nil)
	return answer.Pending, err
}

func call[T any](ctx context.Context, s *site, method, path string, body []byte) (answer T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+s.address+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return answer, s.failure(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer, s.failure(err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return answer, s.failure(fmt.Errorf("%s %s: %s: %s", method, path, response.Status, bytes.TrimSpace(text)))
	}
	return answer, json.Unmarshal(text, &answer)
}
