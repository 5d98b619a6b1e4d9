# Deploys k8s/ from the default branch, and shows each workload on the pipeline's Tests tab.
# DEPLOY_IMAGE is an image with a shell, kubectl and the plugin. KUBECONFIG is a CI/CD variable of type File.
deploy:
  image: $DEPLOY_IMAGE
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: deploy
  script:
    - kubectl rollout-watch -f k8s/ --timeout 10m --report junit=rollout.xml
  artifacts:
    when: always
    reports:
      junit: rollout.xml
