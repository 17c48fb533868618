models:
  - name: anatomy
    description: One row per site or organ and each place that it is part of, itself included.
    config: {tags: [published]}
    columns:
      - {name: site, data_type: varchar, description: A value of findings.site or findings.organ.}
      - {name: part_of, data_type: varchar, description: "The site itself, or a site or organ that holds it."}
      - {name: parent, data_type: varchar, description: The place that holds the site directly. NULL for an organ.}
      - {name: organ, data_type: varchar, description: The site's organ.}

  - name: concept_kinds
    description: One row per concept and kind. Two concepts of one kind can be names for one thing.
    config: {tags: [published]}
    columns:
      - {name: concept, data_type: varchar, description: A value of findings.concept.}
      - {name: kind, data_type: varchar, description: "Such as lump, collection, clot or stone."}
      - {name: is_sign, data_type: boolean, description: "True for what is seen, such as a mass, and false for a diagnosis."}

  - name: finding_sightings
    description: One row per finding of tonight's patients that can be followed.
    config: {materialized: view}

  - name: repeated_sightings
    description: One row per sighting that is not alone of its kind, with its exam's place among those that show that kind.

  - name: finding_matches
    description: One row per earlier and later finding of tonight's patients that could be one thing.

  - name: finding_track_keys
    description: One row per finding that continues the track of an earlier one.
    config: {materialized: per_patient, meta: {adds_columns_to: findings}}
    columns:
      - {name: finding_key, data_type: varchar, description: The finding.}
      - {name: report_key, data_type: varchar, description: Its report.}
      - {name: patient_key, data_type: varchar, description: The patient.}
      - name: track_key
        data_type: varchar
        description: The same for one thing through a patient's exams. NULL for a denial, and without a patient or a time.
        config: {meta: {default: "case when {{ var('can_be_followed') }} then finding_key end"}}

  - name: finding_tracks
    description: One row per thing that is followed through a patient's exams. findings.track_key leads to each exam's values.
    config: {materialized: per_patient, tags: [published]}
    columns:
      - {name: track_key, data_type: varchar, description: "The track. It is the finding_key of its first finding."}
      - {name: patient_key, data_type: varchar, description: The patient.}
      - {name: concept, data_type: varchar, description: What it was last called.}
      - {name: organ, data_type: varchar, description: Its organ.}
      - {name: site, data_type: varchar, description: The site that was last stated.}
      - {name: laterality, data_type: varchar, description: Its side.}
      - {name: composition, data_type: varchar, description: The composition that was last stated.}
      - {name: exams, data_type: integer, description: The number of exams that showed it.}
      - {name: first_seen, data_type: timestamp, description: The first exam that showed it.}
      - {name: last_seen, data_type: timestamp, description: The last exam that showed it.}
      - {name: last_finding_key, data_type: varchar, description: Its row of findings in that exam.}
      - {name: first_size_mm, data_type: double, description: Its size when it was first measured.}
      - {name: last_size_mm, data_type: double, description: Its size when it was last measured.}
      - {name: growth_mm, data_type: double, description: The last size less the first. NULL unless two exams measured it.}
      - name: volume_doubling_days
        data_type: double
        description: The time in which a sphere that grew so would double its volume. NULL unless it grew.
      - name: is_gone
        data_type: boolean
        description: True when it has resolved, or was never measured and a later exam of the same modality denies it.

  - name: finding_timelines
    description: "One row per patient, finding, body region, side and exam that speaks of it. Each measured thing has rows of its own."
    config: {materialized: view, tags: [published]}
    columns:
      - {name: patient_key, data_type: varchar, description: "The patient."}
      - {name: concept, data_type: varchar, description: "The finding."}
      - {name: body_region, data_type: varchar, description: "The organ, else the exam's region. It is chest for lung, pleura, mediastinum and heart, and head for brain."}
      - {name: laterality, data_type: varchar, description: "The side. Left and right are never merged."}
      - {name: report_key, data_type: varchar, description: "The exam."}
      - {name: report_time, data_type: timestamp, description: "When it was done."}
      - {name: is_present, data_type: boolean, description: "Whether it shows the finding."}
      - {name: certainty, data_type: varchar, description: "How surely."}
      - {name: change, data_type: varchar, description: "The change that it states."}
      - {name: size_mm, data_type: double, description: "The size that it states."}
      - {name: first_seen, data_type: timestamp, description: "The first exam that showed the finding."}
      - {name: last_seen, data_type: timestamp, description: "The last exam that showed it."}
      - {name: track_key, data_type: varchar, description: "The thing, if it was ever measured. See finding_tracks."}
