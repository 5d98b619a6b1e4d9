package source

import (
	"bytes"
	"context"
	"fmt"

	"helm.sh/helm/v3/pkg/postrender"
)

// postRenderer is a program that cannot hold the run beyond its end.
type postRenderer struct {
	ctx     context.Context
	program postrender.PostRenderer
}

func newPostRenderer(ctx context.Context, options Options) (postrender.PostRenderer, error) {
	if options.PostRenderer == "" {
		return nil, nil
	}
	program, err := postrender.NewExec(options.PostRenderer, options.PostRendererArgs...)
	if err != nil {
		return nil, fmt.Errorf("--post-renderer must name a program, under Helm 4 too: %w", err)
	}
	return postRenderer{ctx, program}, nil
}

func (p postRenderer) Run(manifest *bytes.Buffer) (*bytes.Buffer, error) {
	return within(p.ctx, func() (*bytes.Buffer, error) { return p.program.Run(manifest) })
}
