# Datasets with each annotator's own labels. Many of their texts are offensive.

# The aggregate is the official label set.
goemotions:
  title: GoEmotions
  loader: goemotions
  multilabel: true
  files:
    ratings_1:
      url: https://storage.googleapis.com/gresearch/goemotions/data/full_dataset/goemotions_1.csv
      sha256: cac049036bad5d68d1081f72b65f2cc51e4df82af05e3e22cfa747051cac1af3
    ratings_2:
      url: https://storage.googleapis.com/gresearch/goemotions/data/full_dataset/goemotions_2.csv
      sha256: f699ecc5aa425c1720c1d02475f1e41815244b680bd75b282eb770d2c76cd84d
    ratings_3:
      url: https://storage.googleapis.com/gresearch/goemotions/data/full_dataset/goemotions_3.csv
      sha256: 467f1e7191af00f2e76cc7f425885c2dc304bea8aff284b10e8c460d22f2e1af
    # These three addresses follow a branch. If a file there changes, its checksum stops the download.
    train:
      url: https://github.com/google-research/google-research/raw/master/goemotions/data/train.tsv
      sha256: 1c254a142be5c00e80d819b9ae1bbd36d94b2eeb8f4b1271846508d57e57d9c5
      columns: [text, label, id]
    dev:
      url: https://github.com/google-research/google-research/raw/master/goemotions/data/dev.tsv
      sha256: 575489c079c9de1097062a01738f998590d6b7ead66dd1c9fd1d2ba01fd8bc62
      columns: [text, label, id]
    test:
      url: https://github.com/google-research/google-research/raw/master/goemotions/data/test.tsv
      sha256: 0587b2dd8b27b97352adbfc3fb083d46005c8946657fdc2b1ca8b1cc7f1f8be4
      columns: [text, label, id]
    chains:
      url: https://raw.githubusercontent.com/gchochla/aggregation-artifacts-llms/44c1ab8240e1f5278cc27d6f0e811e857c4ac62e/files/goemotions_demos.csv
      sha256: 637ec27a93b2efcbf7fa36884d6ebc6905cd62acf741ea3d7dfb6ac8388ecbc3
  labels: [joy, optimism, admiration, surprise, fear, sadness, anger]
  groups: [[4, 37, 61], [7, 36, 60]]
  metric: jaccard
  instruction: >-
    Classify the following inputs into none, one, or multiple the following emotions per input:
    admiration, anger, fear, joy, optimism, sadness and surprise.
  template: "Input: {text}\nEmotion(s): {label}"
  citation: "Demszky et al. (2020), labelled by 82 raters; chains from Chochlakis et al. (2025)"
  licence: CC BY 4.0; chains MIT

mfrc: &mfrc
  title: MFRC
  loader: mfrc
  multilabel: true
  files:
    ratings:
      hub: USC-MOLA-Lab/MFRC
      revision: ddc21d2f03e156732fd1ba95a51c4c29f07975be
      file: data/train_dedup-00000-of-00001.parquet
      sha256: ba77ffa85cfff34c86d5ee81a9da124eb38c5b36dea275a2c63c089872c6cf6e
    splits: &mfrc_splits
      url: https://raw.githubusercontent.com/gchochla/aggregation-artifacts-llms/44c1ab8240e1f5278cc27d6f0e811e857c4ac62e/files/splits.yaml
      sha256: 0790c7cb1c44b69f3cae0694f46d7e256fa0e32c75bec244ba24752dccad8f3c
    chains: &mfrc_chains
      url: https://raw.githubusercontent.com/gchochla/aggregation-artifacts-llms/44c1ab8240e1f5278cc27d6f0e811e857c4ac62e/files/mfrc_demos.csv
      sha256: c2948e8401449ba9b4ff3b82d4792f8970b2ced700e47ea062bca39e9696bad5
  labels: [care, equality, proportionality, loyalty, authority, purity]
  groups: [[00, 01, 03], [02, 04]]
  instruction: >-
    Classify the following inputs into none, one, or multiple the following moral foundations per input:
    authority, care, equality, loyalty, proportionality and purity.
  template: "Input: {text}\nMoral Foundation(s): {label}"
  citation: "Trager et al. (2022), labelled by six trained annotators; splits and chains from Chochlakis et al. (2025)"
  licence: CC BY 4.0; splits and chains MIT

# 2,983 of MFRC's texts, picked by Abdurahman et al. where a category reached half the votes.
mfrc_sample:
  <<: *mfrc
  title: MFRC sample
  files:
    ratings:
      url: https://raw.githubusercontent.com/goytoom/LLMs_perils_opportunities/c08dce1ba146fd24e56a4401619f3b9b9d4da3a9/annotations/data/preprocessed/mfrc_meta_sample_full.csv
      sha256: 27863d150b0c75d7307340c55eb475ae1ec33f5600b96549c1d9d85aea4a8462
      delimiter: ","
    splits: *mfrc_splits
    chains: *mfrc_chains

hs_brexit:
  title: HS-Brexit
  loader: lewidi
  multilabel: true
  files:
    train:
      url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/HS-Brexit_dataset/HS-Brexit_train.json
      sha256: d204d83c7b1a73f037b3aff36aac61357c08a96f96292a37ac7655eb562d81fb
    dev:
      url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/HS-Brexit_dataset/HS-Brexit_dev.json
      sha256: 77c17f95985cbb6db47ffcda637e717a9074f2660e15b5c0c1f9006f50da60a7
    test:
      url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/HS-Brexit_dataset/HS-Brexit_test.json
      sha256: 24e5e1615818ff6e3b96e50245cfe10636ef8ec0ea51f2c2a60acb68858fd195
  labels: [hate, aggressive, offensive]
  groups: [[Ann1, Ann2, Ann3, Ann4, Ann5, Ann6]]
  instruction: >-
    Classify the following inputs into none, one, or multiple the following labels per input:
    aggressive, hate and offensive.
  template: "Input: {text}\nLabel(s): {label}"
  citation: "Akhtar, Basile and Patti (2021), labelled by three Muslim immigrants in the UK and three other people"
  licence: not stated

armis:
  title: ArMIS
  loader: lewidi
  files:
    train:
      url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/ArMIS_dataset/ArMIS_train.json
      sha256: 549dcd92484fa916e4b8076476fba451cda09b8dca0ba501e70cf5a72c1397f7
    dev:
      url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/ArMIS_dataset/ArMIS_dev.json
      sha256: 482112222496c64a704ea22f710bf184196beee848f5109406e3ca6196502526
    test:
      url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/ArMIS_dataset/ArMIS_test.json
      sha256: 95498bb854fe476ee33a88cfecb3b05f26e0e1baef6c1083072a56b61586c06a
  labels: {0: acceptable, 1: sexist}
  groups: [[Ann1, Ann2, Ann3]]
  instruction: "Is each of the following Arabic tweets misogynistic or sexist? Answer {labels_or}."
  citation: "Almanea and Poesio (2022), labelled by three annotators; from LeWiDi (Leonardelli et al., 2023)"
  licence: not stated

md_agreement:
  title: MD-Agreement
  loader: lewidi
  files:
    train:
      url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/MD-Agreement_dataset/MD-Agreement_train.json
      sha256: 0b100595f7d10fd9b4624c647af2888597472b2dea90643dc788278714f57a6d
    dev:
      url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/MD-Agreement_dataset/MD-Agreement_dev.json
      sha256: b42b6b54015589504de259241e14c17ff605baab4eb146effcb17a95fbfd69f5
    test:
      url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/MD-Agreement_dataset/MD-Agreement_test.json
      sha256: a30f185ece8bc99a45ce50e0311593ee1a6882a816c93f6915cabd368f3fad53
  labels: {0: acceptable, 1: offensive}
  instruction: "Is each of the following tweets offensive? Answer {labels_or}."
  citation: "Leonardelli et al. (2021), labelled by 819 crowd workers; from LeWiDi (Leonardelli et al., 2023)"
  licence: not stated

# The attributes of the next two are those of the task's `*_annotators_meta.json`.
paraphrase:
  title: Paraphrase
  loader: lewidi
  files:
    train:
      url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_3-2025/Paraphrase/Paraphrase_train.json
      sha256: 2ec98bad361732dbb568e4acea339edbbd747299fbd716e99812e4f14042bc53
    dev:
      url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_3-2025/Paraphrase/Paraphrase_dev.json
      sha256: 821f8b142d63c9ccc38cb801fa6ca4cdcfe5049c8bfb151c7d7d3dd025db8e03
    test:
      url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_3-2025/Paraphrase/Paraphrase_test.json
      sha256: 5c2396b91ae84edcf64b1b529b8ade83b1fa3a78b4b930cbcf613b917875ae1d
  labels: [-5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5]
  ordinal: true
  attributes:
    Gender: {Ann1: Male, Ann2: Female, Ann3: Male, Ann4: Female}
    Age: {Ann1: 26, Ann2: 30, Ann3: 26, Ann4: 36}
    Nationality: {Ann1: Chinese, Ann2: Chinese, Ann3: German, Ann4: Chinese}
    Education: {Ann1: master student, Ann2: master student, Ann3: master student, Ann4: master student}
  groups: [[Ann1, Ann2, Ann3, Ann4]]
  instruction: "Rate how far the two questions are paraphrases, from -5 (not at all) to 5 (entirely)."
  template: "{text}\nRating: {label}"
  citation: "The MaiNLP lab, labelled by four master's students; from LeWiDi (Leonardelli et al., 2025)"
  licence: not stated

varierr_nli:
  title: VariErr NLI
  loader: lewidi
  files:
    train:
      url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_3-2025/VariErrNLI/VariErrNLI_train.json
      sha256: 466a507dec72eb118d528e52aa5a905cb23a4e5acaf7af02062938ea958d1a0d
    dev:
      url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_3-2025/VariErrNLI/VariErrNLI_dev.json
      sha256: 6d1b5ca80ee4eb79c608de828b386f524cacddc608d0396464c71d728b369efd
    test:
      url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_3-2025/VariErrNLI/VariErrNLI_test.json
      sha256: 872fa56f32a999fd46954cae144528ea7445186cf35ca473fabf6d3eeb43340a
  multilabel: true
  labels: [entailment, neutral, contradiction]
  attributes:
    Gender: {Ann1: Female, Ann2: Male, Ann3: Female, Ann4: Male}
    Age: {Ann1: 22, Ann2: 33, Ann3: 25, Ann4: 25}
    Nationality: {Ann1: Chinese, Ann2: German, Ann3: Chinese, Ann4: Chinese}
    Education: {Ann1: master student, Ann2: postdoc, Ann3: master student, Ann4: master student}
  groups: [[Ann1, Ann2, Ann3, Ann4]]
  instruction: "How does each statement relate to its context? Choose one or several of: {labels}."
  template: "{text}\nRelation(s): {label}"
  citation: "Weber-Genzel et al. (2024), labelled by four annotators; from LeWiDi (Leonardelli et al., 2025)"
  licence: not stated

# The text is the user's last turn, and the labels are any abuse and its seven types.
convabuse:
  title: ConvAbuse
  loader: convabuse
  multilabel: true
  files:
    ratings:
      url: https://raw.githubusercontent.com/amandacurry/convabuse/c0a9469f48956e868276c605d499010ea3c7c0d0/1_full/ConvAbuseEMNLPfull.csv
      sha256: c054ed30375651cd234930eada705fee6fcad79f86bdca45c1e557284b6b1af4
    train:
      url: https://raw.githubusercontent.com/amandacurry/convabuse/c0a9469f48956e868276c605d499010ea3c7c0d0/2_splits/ConvAbuseEMNLPtrain.csv
      sha256: 23abab3eff791d0e8cac681cec15a5ef299ed052699e4fca762d1d4640c36936
    dev:
      url: https://raw.githubusercontent.com/amandacurry/convabuse/c0a9469f48956e868276c605d499010ea3c7c0d0/2_splits/ConvAbuseEMNLPvalid.csv
      sha256: a28bc3083fe3ea305b8c417539a20fda7e68057dc06365507b85c46b60e65443
    test:
      url: https://raw.githubusercontent.com/amandacurry/convabuse/c0a9469f48956e868276c605d499010ea3c7c0d0/2_splits/ConvAbuseEMNLPtest.csv
      sha256: 8387d70332cd2245a095240534629152dd5729e8e9556e91b6b20dabdc0bb9d0
  labels: [abusive, ableist, homophobic, intellectual, racist, sexist, harassing, transphobic]
  groups: [[2, 3, 5], [4, 7]]
  instruction: >-
    Classify the following inputs into none, one, or multiple the following labels per input:
    ableist, abusive, harassing, homophobic, intellectual, racist, sexist and transphobic.
  template: "Input: {text}\nLabel(s): {label}"
  citation: "Cercas Curry, Abercrombie and Rieser (2021), labelled by eight annotators"
  licence: CC BY 4.0

# An emotion counts at any intensity. The aggregate is the official one.
brighter_ron:
  title: BRIGHTER Romanian
  loader: brighter
  multilabel: true
  files:
    ratings:
      url: https://raw.githubusercontent.com/emotion-analysis-project/SemEval2025-Task11/513a7e8bef7ef6370ac416ced97efba338c47c97/individual_labels/ron/ron_individuals.csv
      sha256: aa7a51470736d3f0d1ad1d36be0b01c87d2feb26ef3334d1c7333071b5464f74
    train:
      url: https://raw.githubusercontent.com/emotion-analysis-project/SemEval2025-Task11/513a7e8bef7ef6370ac416ced97efba338c47c97/task-dataset/semeval-2025-task11-dataset/track_a/train/ron.csv
      sha256: b3384f9c163d5a30f38c70db6edd5d60fa7d510a823d674979138a6fa503d463
    dev:
      url: https://raw.githubusercontent.com/emotion-analysis-project/SemEval2025-Task11/513a7e8bef7ef6370ac416ced97efba338c47c97/task-dataset/semeval-2025-task11-dataset/track_a/dev/ron.csv
      sha256: 18096929f561e85e818ca49b29683171a911bd9fe539fd17fc0c42a0734a722e
    test:
      url: https://raw.githubusercontent.com/emotion-analysis-project/SemEval2025-Task11/513a7e8bef7ef6370ac416ced97efba338c47c97/task-dataset/semeval-2025-task11-dataset/track_a/test/ron.csv
      sha256: 76b6ff406d5cd69387f7f609c9be0cd2f22df51764c2589364b6a551cb6a9eeb
  labels: [anger, disgust, fear, joy, sadness, surprise]
  groups: [[2, 3, 5, 8, 9]]
  metric: jaccard
  instruction: >-
    Classify the following inputs into none, one, or multiple the following emotions per input:
    anger, disgust, fear, joy, sadness and surprise.
  template: "Input: {text}\nEmotion(s): {label}"
  citation: "Muhammad et al. (2025), labelled by seven Romanian speakers"
  licence: CC BY 4.0

example_feelings:
  title: Example feelings
  train: {bundled: data/example/train.csv}
  test: {bundled: data/example/test.csv}
  id: id
  annotator: labeller
  chain: chain
  multilabel: true
  labels: [joy, anger, worry, sadness]
  groups: [[literal, gloomy, sunny, fiery]]
  instruction: "Which feelings does each message show? Choose none, one or several of: {labels}."
  template: "Input: {text}\nFeeling(s): {label}"
  citation: Written and labelled by a language model for this project
  licence: MIT
  notice: "Example data, model-written and model-labelled: not evidence."
