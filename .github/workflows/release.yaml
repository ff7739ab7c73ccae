# A tag such as v0.1.0 publishes the images and the chart to the repository owner's registry, and the binaries as a release.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  names:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      registry: ${{ steps.names.outputs.registry }}
    steps:
      - uses: actions/checkout@v5
      - id: names
        name: Check that the tag, the crate and the chart agree
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version: $version" charts/kusync/Chart.yaml
          grep -Fx "appVersion: \"$version\"" charts/kusync/Chart.yaml
          printf 'version=%s\nregistry=ghcr.io/%s\n' "$version" "${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_OUTPUT"

  linux:
    needs: [ci, names]
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.names.outputs.registry }}/kusync:${{ needs.names.outputs.version }}
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v5
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Build and push the image
        run: docker build --push --tag "$IMAGE-$ARCH" .
      - name: Take the static binary from the image
        run: |
          docker cp "$(docker create "$IMAGE-$ARCH"):/usr/bin/kusync" kusync
          tar -czf "kusync-linux-$ARCH.tar.gz" kusync LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.arch }}
          path: kusync-*.tar.gz

  macos:
    needs: [ci, names]
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - run: |
          cargo build --release --locked
          tar -czf kusync-darwin-arm64.tar.gz LICENSE -C target/release kusync
      - uses: actions/upload-artifact@v4
        with:
          name: darwin-arm64
          path: kusync-*.tar.gz

  publish:
    needs: [names, linux, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ needs.names.outputs.version }}
      REGISTRY: ${{ needs.names.outputs.registry }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Join the architectures
        run: |
          image="$REGISTRY/kusync:$VERSION"
          docker buildx imagetools create --tag "$image" "$image"-{amd64,arm64}
      - name: Push the chart, and write the manifests
        run: |
          sed -i "s|^  repository: kusync$|  repository: $REGISTRY/kusync|" charts/kusync/values.yaml
          helm package charts/kusync --destination dist
          helm push "dist/kusync-$VERSION.tgz" "oci://$REGISTRY/charts"
          echo "images: [{name: kusync, newName: $REGISTRY/kusync}]" >>deploy/kustomization.yaml
          kubectl kustomize deploy >dist/install.yaml
      - name: Create the release
        working-directory: dist
        run: |
          sha256sum kusync-* install.yaml >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
