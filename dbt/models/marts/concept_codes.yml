models:
  - name: concept_codes
    description: One row per concept or anatomical site, system and code.
    config: {tags: [published]}
    columns:
      - {name: concept, data_type: varchar, description: A value of findings.concept. NULL in the row of a site.}
      - {name: site, data_type: varchar, description: A value of findings.site or findings.organ. NULL in the row of a concept.}
      - {name: system, data_type: varchar, description: "RadLex, HPO, UMLS, ICD-10-CM, or one that your file of terms names."}
      - {name: code, data_type: varchar, description: "The code, as that system writes it."}
      - {name: name, data_type: varchar, description: The system's name for the code. NULL for UMLS.}
      - {name: is_broader, data_type: boolean, description: "True when the code means more than the concept or site, and false when the same."}
