package cli

import (
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/base/release"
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
			v := version{Version: release.Version(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			return show(cmd, asJSON, v, func(w io.Writer, v version) { fmt.Fprintln(w, "ferry", v.Version, v.Go, v.Platform) })
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}
