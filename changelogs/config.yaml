---
title: gpufleet.core
changes_file: changelog.yaml
changes_format: combined
keep_fragments: false
notesdir: fragments
output:
  - file: CHANGELOG.md
    format: md
use_fqcn: true
changelog_nice_yaml: true
