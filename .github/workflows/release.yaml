# Publishes the image and the chart for a tag such as v0.2.0, under the repository's owner.
# It passes actionlint, but it has never run.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
      - name: Name the release
        id: release
        run: |
          version=$(python3 -c 'import extender; print(extender.__version__)')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but the source is release $version."
            exit 1
          fi
          # A registry takes only lower case, and an owner's name may have capitals.
          printf 'version=%s\nregistry=ghcr.io/%s\n' "$version" "${GITHUB_REPOSITORY_OWNER,,}" >> "$GITHUB_OUTPUT"
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - uses: docker/login-action@v3  # Helm reads Docker's login too
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ secrets.GITHUB_TOKEN }}
      - uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ steps.release.outputs.registry }}/kube-extender:${{ steps.release.outputs.version }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
      - name: Push the chart, with that image as its default
        env:
          REGISTRY: ${{ steps.release.outputs.registry }}
          VERSION: ${{ steps.release.outputs.version }}
        run: |
          yq --inplace '.extender.image.repository = strenv(REGISTRY) + "/kube-extender"' deploy/chart/values.yaml
          helm package deploy/chart
          helm push "kube-extender-$VERSION.tgz" "oci://$REGISTRY/charts"
