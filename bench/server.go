package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
)

// server is a running server process.
type server struct {
	cmd    *exec.Cmd
	url    string
	client *http.Client
}

// start runs the server on a data folder, with its usual settings.
func (b *bench) start(data string) (*server, error) {
	s := &server{
		cmd:    exec.Command(b.binary, "--listen", "127.0.0.1:0", "--data", data, "--log-format", "json"),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}},
	}
	stderr, err := s.cmd.StderrPipe()
	if err != nil {
		return nil, err
	} else if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	address := make(chan string)
	go func() {
		defer close(address)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			var entry struct{ Level, Msg, Address string }
			if err := json.Unmarshal(lines.Bytes(), &entry); err != nil || entry.Level != "INFO" {
				fmt.Fprintln(os.Stderr, lines.Text())
			} else if entry.Msg == "listening" {
				address <- entry.Address
			}
		}
	}()
	listening, ok := <-address
	if !ok {
		return nil, errors.Join(errors.New("the server did not start"), s.cmd.Wait())
	}
	s.url = "http://" + listening
	return s, nil
}

func (s *server) kill() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait() // it reports the kill
	s.client.CloseIdleConnections()
}

// call returns the body of a successful answer.
func (s *server) call(method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequest(method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s", method, path, answer)
	}
	return answer, err
}

// ask is call for an answer in JSON.
func ask[T any](s *server, method, path string, body []byte) (answer T, err error) {
	text, err := s.call(method, path, body)
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	return answer, err
}
