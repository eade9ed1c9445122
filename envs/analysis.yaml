# Every rule that loads no model. The pins are those of constraints.txt.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - datasets==5.2.0
      - chardet==7.8.0
      - filelock==4.7.0
      - huggingface_hub==2.8.0
      - Jinja2==3.1.6
      - jmespath==1.1.0
      - matplotlib==3.11.2
      - numpy==2.4.6
      - openpyxl==3.1.5
      - pandas==3.1.2
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pylatexenc==2.11
      - pyreadstat==1.3.8
      - PyYAML==6.0.5
      - requests==2.34.2
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - tabulate==0.10.0
      - tenacity==9.2.1
      - threadpoolctl==3.8.0
      - tqdm==4.70.2
