# `pixi run docs` builds the manual into site/. The navigation is the README's table.
site_name: attobarn
hooks: [scripts/site_hooks.py]
strict: true
use_directory_urls: false
not_in_nav: /examples/
validation:
  absolute_links: warn
  anchors: warn
theme:
  name: material
  # A web font or a repo_url would have each page call another host.
  font: false
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey}
plugins:
  - search:
      separator: '[\s\-.,:()/`]+'
markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      # The anchors that GitHub makes.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}
