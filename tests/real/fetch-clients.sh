#!/bin/sh
# fetch-clients.sh FOLDER: downloads the real clients that Debian lacks, since the tests themselves have no network.
set -eu

folder=$(realpath -m "$1")
uv=0.12.21

rm -rf "$folder"
mkdir -p "$folder"
npm install --prefix "$folder" --no-audit --no-fund pnpm@12.31.0 yarn@1.22.22 @yarnpkg/cli-dist@4.19.0 bun@1.5.0 \
	@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 opencode-ai@1.19.5
if command -v micromamba >/dev/null; then
	micromamba create --quiet --yes --prefix "$folder/uv" --channel conda-forge "uv=$uv"
else
	python3 -m pip install --quiet --target "$folder/uv" "uv==$uv"
fi
touch "$folder/fetched"
