#!/bin/sh
# Starts the Chrome in $LEAN_CHROME without work that short tests gain nothing from. See `global-setup.js`.

# Each window renders two hidden pages for its address bar, which is most of the cost of a launch.
unused=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,SpareRendererForSitePerProcess

# Only the last --disable-features counts, so these join the caller's list.
for flag; do
  shift
  case $flag in --disable-features=*) flag=$flag,$unused ;; esac
  set -- "$@" "$flag"
done

# V8 would optimise hundreds of onnxruntime's start-up functions in each worker. Its kernels still pass this budget.
set -- "$LEAN_CHROME" --js-flags=--wasm-tiering-budget=1000000000 "$@"

# See `one-core.js`.
exec ${LEAN_CORE:+taskset --cpu-list "$LEAN_CORE"} "$@"
