site_name: mechanobio
site_dir: out/site
strict: true
theme: { name: readthedocs, highlightjs: false }
extra_css: [style.css]
exclude_docs: "*.py"
validation: { omitted_files: warn, anchors: warn }
nav:
  - Home: index.md
  - Installing: installing.md
  - Tutorials:
      - planning-an-expansion.md
      - tutorials/degradation.md
      - tutorials/impedance.md
      - tutorials/tumour.md
      - tutorials/fuzzy.md
      - tutorials/your-own-model.md
  - Using it:
      - running.md
      - case-files.md
      - meshes.md
      - tables.md
      - studies.md
      - optimisation.md
      - surrogates.md
      - troubleshooting.md
  - Growing tissue:
      - tissue-expansion.md
      - tissue-expansion-case.md
      - anatomy.md
      - fibres.md
      - tissue-growth.md
      - skin-growth-paper.md
  - Implants:
      - degradation.md
      - degradation-case.md
      - degradation-paper.md
  - Impedance:
      - impedance.md
      - impedance-case.md
      - impedance-paper.md
  - Tumours:
      - tumour.md
      - tumour-targets.md
      - image-calibration.md
      - tumour-paper.md
  - Printed bone:
      - fuzzy.md
  - Extending it:
      - your-own-models.md
      - your-own-laws.md
      - architecture.md
  - Reference:
      - Every key: all-keys.md
      - Python API: api.md
      - surrogate-methods.md
      - verification.md
      - benchmarks.md
      - scaling.md
