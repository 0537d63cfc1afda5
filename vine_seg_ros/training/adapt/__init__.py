"""`vine-seg adapt`: fine-tunes both networks on a project, and reports what that gained."""
