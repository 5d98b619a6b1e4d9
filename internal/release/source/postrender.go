package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"helm.sh/helm/v3/pkg/postrender"
	cli4 "helm.sh/helm/v4/pkg/cli"
	postrender4 "helm.sh/helm/v4/pkg/postrenderer"
	"sigs.k8s.io/kustomize/kyaml/kio"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
)

// fileAnnotation is how Helm 4 tells a post-renderer, and learns from it, which file a document is from.
const fileAnnotation = "postrenderer.helm.sh/postrender-filename"

// findPostRenderer prefers a plugin under Helm 4, and otherwise a program. Helm 3 has no such plugins.
func (s *Source) findPostRenderer() error {
	if s.PostRenderer == "" {
		return nil
	}
	program, notAProgram := postrender.NewExec(s.PostRenderer, s.PostRendererArgs...)
	s.postRenderer = program
	if s.Helm.Major < 4 && notAProgram == nil {
		return nil
	}
	if s.Helm.Major == 3 {
		return fmt.Errorf("--post-renderer must name a program under Helm 3: %w", notAProgram)
	}
	plugin, notAPlugin := postrender4.NewPostRendererPlugin(cli4.New(), s.PostRenderer, s.PostRendererArgs...)
	if notAPlugin == nil {
		s.postRenderer, s.isPlugin = plugin, true
	} else if notAProgram != nil {
		return fmt.Errorf("--post-renderer must name a plugin (%w) or a program (%w)", notAPlugin, notAProgram)
	}
	return nil
}

// postRender lets the post-renderer neither hold the run beyond its end, nor betray the Secrets that it is given.
func (s *Source) postRender(manifest string) (string, error) {
	input := Documents(manifest)
	s.redactor.AddManifest(input)
	output, err := within(s.ctx, func() (*bytes.Buffer, error) {
		output, err := s.postRenderer.Run(bytes.NewBufferString(manifest))
		if err != nil {
			return nil, errors.New(redact.Echo(err.Error(), input))
		}
		return output, nil
	})
	if err != nil {
		return "", err
	}
	s.redactor.AddManifest(Documents(output.String()))
	return output.String(), nil
}

// postRenderFiles speaks Helm 4's protocol: the objects and hooks go out as one stream, and come back as files.
func (s *Source) postRenderFiles(files map[string]string) (map[string]string, error) {
	stream, err := joinAnnotated(s.Helm.split(files))
	if err == nil {
		stream, err = s.postRender(stream)
	}
	if err != nil {
		return nil, err
	}
	return splitAnnotated(stream)
}

func joinAnnotated(documents []document) (string, error) {
	var stream []*kyaml.RNode
	for _, d := range documents {
		nodes, err := kio.ParseAll(d.text)
		for _, node := range nodes {
			err = errors.Join(err, node.PipeE(kyaml.SetAnnotation(fileAnnotation, d.file)))
		}
		if err != nil {
			return "", fmt.Errorf("YAML parse error on %s: %w", d.file, err)
		}
		stream = append(stream, nodes...)
	}
	return kio.StringAll(stream)
}

func splitAnnotated(stream string) (map[string]string, error) {
	nodes, err := kio.ParseAll(stream)
	if err != nil {
		return nil, fmt.Errorf("its output is no YAML: %w", err)
	}
	byFile := map[string][]*kyaml.RNode{}
	for i, node := range nodes {
		file := cmp.Or(node.GetAnnotations()[fileAnnotation], fmt.Sprintf("generated-by-postrender-%d.yaml", i))
		if err := node.PipeE(kyaml.ClearAnnotation(fileAnnotation)); err != nil {
			return nil, err
		}
		byFile[file] = append(byFile[file], node)
	}
	files := map[string]string{}
	for file, nodes := range byFile {
		if files[file], err = kio.StringAll(nodes); err != nil {
			return nil, err
		}
	}
	return files, nil
}
