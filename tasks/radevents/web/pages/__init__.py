"""The workbench's pages, a module for each. A request comes in, and a page or a redirect goes out."""
