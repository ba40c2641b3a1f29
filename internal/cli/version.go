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

func release() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func versionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "version", Short: "Print Ferry's version", Args: takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			v := version{Version: release(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			return show(cmd, asJSON, v, func(w io.Writer, v version) { fmt.Fprintln(w, "ferry", v.Version, v.Go, v.Platform) })
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}
