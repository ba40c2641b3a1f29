package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/api"
)

// remote is what a command needs to ask a running instance and show the answer.
type remote struct {
	*api.Client
	cmd *cobra.Command
	// flag is the --server to repeat in a command that is suggested, or empty.
	flag string
	// noLetters is set if the instance is known to have no dead letters.
	noLetters bool
}

// asking makes a command that talks to an instance.
func asking(use, short string, run func(r remote, args []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: takes}
	serverFlags(cmd)
	jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if slices.Contains(args, "") {
			return usagef("an argument is empty; give it a name")
		}
		client, err := newClient(cmd)
		if err != nil {
			return err
		}
		r := remote{Client: client, cmd: cmd}
		if server := cmd.Flag("server"); server.Changed {
			r.flag = " --server " + safe(quoted(server.Value.String()))
		}
		return run(r, args)
	}
	return cmd
}

// request is api.Get, api.Post or api.Delete.
type request[T any] = func(context.Context, *api.Client, api.Path, api.Params) (T, error)

// ask makes one request, and shows the answer.
func ask[T any](r remote, do request[T], path api.Path, params api.Params, render func(io.Writer, T)) error {
	answer, err := do(r.cmd.Context(), r.Client, path, params)
	if err != nil {
		return asMistakes(err)
	}
	return show(r.cmd, answer, render)
}

// asMistakes has an instance's objections to a config show as the command's own do.
func asMistakes(err error) error {
	refusal, ok := errors.AsType[*api.Refusal](err)
	if !ok || len(refusal.Mistakes) == 0 {
		return err
	}
	var mistakes config.Mistakes
	for _, m := range refusal.Mistakes {
		mistakes = append(mistakes, config.Mistake{File: m.File, Line: m.Line, Path: m.Key, Text: m.Problem})
	}
	if rest, found := strings.CutPrefix(refusal.Text, mistakes.Error()); found {
		return fmt.Errorf("%w%s", mistakes, rest)
	}
	return mistakes
}

// flagParams gives those of the named flags that are set, which the API has under
// the same names. An empty selector is likely an unset variable, and would match all.
func flagParams(cmd *cobra.Command, names ...string) (api.Params, error) {
	params := api.Params{}
	for _, name := range names {
		if !cmd.Flags().Changed(name) {
			continue
		}
		if params[name] = flagText(cmd, name); strings.TrimSpace(params[name]) == "" {
			return nil, usagef("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return params, nil
}

func usualServer() string { return "http://" + config.Default().Listen.HTTP }

func serverFlags(cmd *cobra.Command) {
	cmd.Flags().String("server", "", "the instance's `URL` (default: $FERRY_SERVER, or "+usualServer()+"); the login is $FERRY_TOKEN")
	cmd.Flags().String("ca", "", "trust the authority in this PEM `file` for https (default: $FERRY_CA)")
	cmd.Flags().String("cert", "", "show the instance the certificate in this PEM `file` (default: $FERRY_CERT)")
	cmd.Flags().String("key", "", "the PEM `file` with that certificate's key (default: $FERRY_KEY)")
}

// setting gives one of the serverFlags or else its variable, and which it was.
func setting(cmd *cobra.Command, name, usual string) (value, origin string) {
	if flag := cmd.Flag(name); flag.Changed {
		return flag.Value.String(), "--" + name
	}
	origin = "FERRY_" + strings.ToUpper(name)
	return cmp.Or(os.Getenv(origin), usual), origin
}

func newClient(cmd *cobra.Command) (*api.Client, error) {
	server, origin := setting(cmd, "server", usualServer())
	client, err := api.NewClient(server)
	if err != nil {
		return nil, usagef("%s: %w", origin, err)
	}
	if err := client.SetToken(os.Getenv("FERRY_TOKEN")); err != nil {
		return nil, usagef("FERRY_TOKEN: %w", err)
	}
	// The variables may be set for another instance, and a flag is meant for this one.
	secure := strings.HasPrefix(strings.ToLower(strings.TrimSpace(server)), "https:")
	var origins []string
	file := func(name string) string {
		path, origin := setting(cmd, name, "")
		if path == "" || !secure && !cmd.Flag(name).Changed {
			return ""
		}
		origins = append(origins, origin)
		return path
	}
	if err := client.SetTLS(adapters.TLS{CA: file("ca"), Cert: file("cert"), Key: file("key")}); err != nil {
		return nil, usagef("%s: %w", strings.Join(origins, ", "), err)
	}
	return client, nil
}
