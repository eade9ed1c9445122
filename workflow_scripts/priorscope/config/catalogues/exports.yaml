# What annotation tools and surveys export. `init` takes the first entry that fits a file, and writes its keys
# into the config. `predict` uses the same entries to find the texts.
# A new entry also needs a small file in tests/support/exports.py. Its parts:
#   title: Printed when it is recognised
#   columns: Patterns, each of which some column or nested name (`data.text`, `annotations[].result`) must match
#   when: JMESPath over the first records, which must give something
#   questions: JMESPath for the questions that were asked; or a group `(?P<question>...)` in `columns`
#   file: The File keys to write. `$question` is the one that was chosen
#   roles: Patterns for the `text`, `label` and `annotator` columns
#   ignored: A pattern for the columns that have no role
#   choices: A pattern for a question's column per choice, whose group is the question
#   separator: Between the labels of a set
#   missing: What it writes for no label
#   row_per_label: A text's rows may be a set of labels
#   label_expression: JMESPath that takes the label out of a `$column` that holds JSON
#   blank_is_unlabelled: An empty cell is no judgement, rather than the empty set
#   file_per_annotator: Each file of an archive is one annotator's

label_studio_json:
  title: Label Studio's JSON
  columns: ['annotations\[\]\.result', 'data\..+']
  questions: "[].annotations[].result[] | [?type=='choices' || type=='rating' || type=='taxonomy'].from_name"
  file:
    responses: {annotation: annotations}
    fields:
      annotator: annotation.completed_by.email || annotation.completed_by.id || annotation.completed_by
      label: >-
        annotation.result[?from_name=='$question'] | [0].value | choices || rating || taxonomy[*][-1]
    skip: {annotation.was_cancelled: [true]}
  roles: {text: 'data\..+', label: label, annotator: annotator}

# Also its TSV and JSON-MIN. One choice is plain text, several are {"choices": [...]}, and a rating is [{"rating": 4}].
label_studio_table:
  title: Label Studio's CSV or JSON-MIN
  columns: [annotation_id, annotator]
  label_expression: >-
    parse($column).choices || parse($column)[0].rating || parse($column)[0].taxonomy[*][-1] || $column
  roles: {annotator: annotator}
  ignored: annotation_id|created_at|updated_at|lead_time|agreement|history

prodigy_choice:
  title: Prodigy's choice interface
  columns: [accept, answer]
  file:
    skip: {answer: [reject, ignore]}
  roles: {label: accept, annotator: [_annotator_id, _session_id]}
  ignored: &prodigy_bookkeeping '_.*|answer|options|(meta|config)\..*'

prodigy_yes_or_no:
  title: Prodigy's accept or reject, for one label
  columns: [label, answer]
  when: "[?answer=='accept'] && [?answer=='reject'] && min([].to_string(label)) == max([].to_string(label))"
  file:
    skip: {answer: [ignore]}
    recode: {accept: "yes", reject: "no"}
  roles: {label: answer, annotator: [_annotator_id, _session_id]}
  ignored: *prodigy_bookkeeping

# A rejected label says what the text is not, which no class can stand for.
prodigy_suggestions:
  title: Prodigy's accept or reject, for several labels
  columns: [label, answer]
  when: "[?answer=='accept']"
  file:
    skip: {answer: [reject, ignore]}
  row_per_label: true
  roles: {label: label, annotator: [_annotator_id, _session_id]}
  ignored: *prodigy_bookkeeping

# Every annotator's file lists every text, labelled or not. People use these names too, so there are no `roles`.
doccano:
  title: doccano
  columns: [id, text|data, label, Comments]
  file_per_annotator: true
  separator: "#"
  blank_is_unlabelled: true
  ignored: Comments

argilla_flat:
  title: Argilla, flattened
  columns: ['(?P<question>.+)\.responses\.status']
  file:
    responses: {label: $question.responses, annotator: $question.responses.users, state: $question.responses.status}
    skip: {state: [discarded, draft]}
  roles: {label: label, annotator: annotator}
  ignored: &argilla_bookkeeping '_server_id|status|state|.+\.(responses|suggestion).*'

argilla_flat_without_status:
  title: Argilla, flattened
  columns: ['(?P<question>.+)\.responses\.users']
  file:
    responses: {label: $question.responses, annotator: $question.responses.users}
  roles: {label: label, annotator: annotator}
  ignored: *argilla_bookkeeping

argilla_json:
  title: Argilla's JSON
  columns: ['responses\.(?P<question>[^.]+)\[\]\.user_id']
  file:
    responses: {response: 'responses."$question"'}
  roles: {text: 'fields\..+', label: 'response\.value', annotator: 'response\.user_id'}

mturk_json_answers:
  title: Mechanical Turk, with the answers as JSON
  columns: [WorkerId, 'Answer\.taskAnswers']
  questions: '[].keys(parse("Answer.taskAnswers")[0] || `{}`)[]'
  file:
    pad_rows: true
    fields: {label: 'parse("Answer.taskAnswers")[0]."$question" | label || labels || @'}
    skip: {AssignmentStatus: [Rejected]}
  roles: {text: 'Input\..+', label: label, annotator: WorkerId}

mturk:
  title: Mechanical Turk
  columns: [WorkerId, 'Input\..+']
  file:
    pad_rows: true
    skip: {AssignmentStatus: [Rejected]}
  roles: {text: 'Input\..+', label: 'Answer\..+', annotator: WorkerId}
  choices: '(Answer\..+)\.[^.]+'
  separator: "|"

toloka:
  title: Toloka
  columns: ['INPUT:.+', 'OUTPUT:.+']
  file:
    skip: {"ASSIGNMENT:status": [REJECTED, SKIPPED, EXPIRED]}
  roles: {text: 'INPUT:.+', label: 'OUTPUT:.+', annotator: "ASSIGNMENT:worker_id"}

potato:
  title: Potato
  columns: [instance_id, displayed_text, '.+:::.+']
  roles: {text: displayed_text, label: '.+:::.+', annotator: user}
  choices: '(.+):::.+'

# Under the header come each question's wording and, in CSV and TSV, its {"ImportId": ...}.
qualtrics:
  title: Qualtrics
  when: "[1].* | [?contains(to_string(@), 'ImportId')]"
  file:
    header_rows: 3
    skip: &qualtrics_tests {Status: [Survey Preview, Survey Test, Spam]}
  blank_is_unlabelled: true
  missing: ["-99"]
  ignored: &qualtrics_bookkeeping "(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration.*|Finished|ResponseId\
    |Recipient.*|ExternalReference|Location(Lat|Long)itude|DistributionChannel|UserLanguage|V([1-9]|10)"

qualtrics_two_header_rows:
  title: Qualtrics's workbook or legacy CSV
  when: "[0].StartDate == 'Start Date' || [0].ResponseId == 'Response ID' || [0].V1 == 'ResponseID'"
  file:
    header_rows: 2
    skip: *qualtrics_tests
  blank_is_unlabelled: true
  missing: ["-99"]
  ignored: *qualtrics_bookkeeping

qualtrics_one_header_row:
  title: Qualtrics, with one header row
  columns: [StartDate, ResponseId]
  file:
    skip: *qualtrics_tests
  blank_is_unlabelled: true
  missing: ["-99"]
  ignored: *qualtrics_bookkeeping

# Under each question stands the kind of answer, or each choice over a column of its own.
surveymonkey:
  title: SurveyMonkey
  when: "[0].* | [?@ == 'Open-Ended Response']"
  file:
    header_rows: 2
    subheadings: true
  blank_is_unlabelled: true
  ignored: '(Respondent|Collector) ?ID|(Start|End) ?Date|(IP|Email) Address|(First|Last) ?Name|Custom Data.*'

# LeWiDi's layout of 2025.
labels_by_annotator:
  title: Labels in an object, by annotator
  columns: ['annotations\.[^.]+']
  when: "[0].annotations.* | [?type(@) != 'array' && type(@) != 'object']"
  file:
    responses: {annotator: "keys(annotations || `{}`)", label: "values(annotations || `{}`)"}
  roles: {label: label, annotator: annotator}
  separator: ","
  ignored: &lewidi_bookkeeping 'annotat(ions|ors|ion task).*|number of .*|(soft|hard)_label.*|other_info.*'

# LeWiDi's layout of 2023, where both are comma-separated text.
labels_beside_annotators:
  title: A list of labels beside a list of annotators
  columns: [annotators, '(?P<question>annotations|labels|ratings)']
  file:
    responses: {annotator: annotators, label: $question}
  roles: {label: label, annotator: annotator}
  ignored: *lewidi_bookkeeping

# Also Argilla 1's feedback datasets.
list_of_responses:
  title: A list of responses for each text
  columns: ['(?P<question>[^.]+)\[\]\.(annotator|rater|coder|worker|labell?er|user)(_?id)?']
  file:
    responses: {response: $question}
    skip: {response.status: [discarded, draft]}
  roles:
    label: ['response\.(value|label|labels|answer|rating)', 'response\..+']
    annotator: 'response\.(annotator|rater|coder|worker|labell?er|user)(_?id)?'
