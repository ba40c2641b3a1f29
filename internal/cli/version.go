package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

type version struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func versionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "version", Short: "Print Ferry's version", Args: takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			v := version{Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
				v.Version = info.Main.Version
			}
			return show(cmd, asJSON, v, func(w io.Writer, v version) { fmt.Fprintln(w, "ferry", v.Version, v.Go, v.Platform) })
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}
