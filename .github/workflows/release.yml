name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # tests/released compares with earlier releases.
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: "3.11"
          enable-cache: false
      - name: Check the tag against every package's version
        run: |
          for package in packages/*; do
            version=$(uv version --project "$package" --short)
            if [ "v$version" != "$GITHUB_REF_NAME" ]; then
              echo "::error::$package is at $version, but the tag is $GITHUB_REF_NAME"
              exit 1
            fi
          done
      - run: uv run pytest
      - name: Check that nothing released is lost, with no skips
        run: uv run pytest tests/released -k "not postgres"
        env:
          TOOLRANK_TEST_NO_SKIPS: "1"
      - run: bash .ci/build
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error

  # A job of its own, so that no build or test code runs with the right to publish.
  publish:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        package: [core, adk, anthropic, langgraph, litellm, llamaindex, openai, openai-agents, pydantic-ai, server]
    # One environment each, so that each job's token can publish only its own project.
    environment: pypi-${{ matrix.package }}
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: dist/${{ matrix.package }}
