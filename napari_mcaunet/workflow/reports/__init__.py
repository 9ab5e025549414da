"""Reports on a case or a project, as HTML, PDF or CSV."""
