# Scoring and Demux. The pins are those of constraints.txt.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - accelerate==1.16.0
      - bitsandbytes==0.50.2
      - filelock==4.7.0
      - httpx2==2.18.4
      - huggingface_hub==2.8.0
      - numpy==2.4.6
      - pandas==3.1.2
      - peft==0.22.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - PyYAML==6.0.5
      - tenacity==9.2.1
      - safetensors==0.8.0
      - tokenizers==0.23.3
      - torch==2.13.0
      - tqdm==4.70.2
      - transformers==5.27.1
