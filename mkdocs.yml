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
  - The two studies: [methods.md, own-method.md, annotators.md, figures.md]
  - Running them: [running.md, clusters.md, models.md, servers.md, datasets.md]
  - Your own texts: [own-data.md, files.md, labelling.md, findings.md]
  - Evidence: [results.md, performance.md]
  - Reference:
      - reference/commands.md
      - reference/config.md
      - Python API: reference/api.md
      - reference/outputs.md
      - reference/labelling.md
      - reference/findings.md
      - reference/formats.md
      - reference/models.md
      - Built-in datasets: reference/datasets.md
      - reference/departures.md
      - reference/limits.md
  - The code: [architecture.md]
