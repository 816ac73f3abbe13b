"""Study reports: tables and figures."""
