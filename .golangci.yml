version: "2"

run:
  build-tags: [e2e, soak]

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        library:
          files: ["**/pkg/rollout/**", "**/internal/**", "!**/internal/release/**", "!$test"]
          deny:
            - {pkg: helm.sh/, desc: programs that import pkg/rollout must not pull in Helm}
            - {pkg: github.com/rollout-watch/kubectl-rollout-watch/internal/release, desc: it imports Helm}
        no-terminal:
          files: ["**/pkg/rollout/**", "**/internal/**", "!**/pkg/printers/**", "!$test"]
          deny:
            - {pkg: charm.land/, desc: only printers know the terminal}
            - {pkg: github.com/charmbracelet/, desc: only printers know the terminal}
            - {pkg: github.com/rollout-watch/kubectl-rollout-watch/pkg/printers, desc: the library emits events and does not print}
            - {pkg: github.com/rollout-watch/kubectl-rollout-watch/pkg/plugin, desc: commands use the library and not the reverse}
        progress:
          files: ["**/pkg/progress/**", "!$test"]
          allow: [$gostd]
        printers:
          files: ["**/pkg/printers/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/rollout-watch/kubectl-rollout-watch/pkg/progress
            - github.com/rollout-watch/kubectl-rollout-watch/pkg/printers
          deny:
            - {pkg: github.com/rollout-watch/kubectl-rollout-watch, desc: printers know only pkg/progress}
            - {pkg: k8s.io/, desc: printers know only pkg/progress}
            - {pkg: helm.sh/, desc: printers know only pkg/progress}
        pure:
          files: ["**/internal/verdict/**", "**/internal/diagnose/**", "**/internal/fact/**", "**/internal/engine/**", "**/internal/recording/**", "**/internal/kinds/**", "**/internal/tolerance/**", "**/internal/wiring/**", "!$test"]
          list-mode: lax
          allow: [k8s.io/client-go/util/jsonpath]
          deny:
            - {pkg: k8s.io/client-go, desc: rules have no client}
            - {pkg: k8s.io/cli-runtime, desc: rules have no client}
            - {pkg: github.com/rollout-watch/kubectl-rollout-watch/internal/kube, desc: rules have no client}
            - {pkg: github.com/rollout-watch/kubectl-rollout-watch/internal/observe, desc: rules have no client}
            - {pkg: net/http, desc: rules do no I/O}
            - {pkg: os, desc: rules do no I/O}
        plan:
          files: ["**/internal/plan/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/rollout-watch/kubectl-rollout-watch/internal/execute, desc: a plan says what to do and does not do it}
            - {pkg: github.com/rollout-watch/kubectl-rollout-watch/internal/session, desc: a plan says what to do and does not do it}
        input:
          files: ["**/internal/manifest/**", "**/internal/selection/**", "**/internal/extract/**", "**/internal/annotation/**", "**/internal/kinds/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot
            - github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock
          deny:
            - {pkg: github.com/rollout-watch/kubectl-rollout-watch/internal/session, desc: what reads input comes before the session}
            - {pkg: github.com/rollout-watch/kubectl-rollout-watch/internal/verdict, desc: what extracts facts comes before the rules}
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^(fmt\.Print(f|ln)?|print|println)$', msg: write to the stream that you were given}
        - {pattern: '^os\.Exit$', msg: return an error; only main exits}
        - {pattern: '^workqueue\.ParallelizeUntil$', msg: only crash.Parallel ends a panic as exit 5}
        - {pattern: '^time\.(Now|Since|Until)$', msg: rules are told the time}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path: '^(cmd|test)/|_test\.go$'}
      - {linters: [forbidigo], text: rules are told the time, path-except: ^internal/(verdict|diagnose|fact|kinds|tolerance)/}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
