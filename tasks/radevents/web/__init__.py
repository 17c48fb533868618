"""The workbench: the web pages on which people read reports, work through follow-ups and give labels.

`app.py` routes each request to a module of `pages/`, which queries the warehouse and fills a template. What people say
goes into the home's journals, and never into the warehouse itself.
"""
