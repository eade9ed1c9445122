site_name: priorscope
use_directory_urls: false # so that the pages also open from the disk
exclude_docs: write_references.py
theme:
  name: readthedocs
  highlightjs: false
extra_css: [site.css]
validation:
  omitted_files: warn
  anchors: warn
nav:
  - README.md
  - Tutorials: [tutorials/study.md, tutorials/finding.md]
  - How to:
      [own-method.md, labelling.md, findings.md, annotators.md, files.md, own-data.md, running.md, clusters.md, models.md, servers.md]
  - Methods and evidence: [methods.md, datasets.md, results.md, performance.md]
  - Reference:
      - reference/commands.md
      - reference/config.md
      - Python API: reference/api.md
      - Built-in datasets: reference/datasets.md
      - reference/limits.md
      - outputs.md
      - upgrading.md
      - architecture.md
