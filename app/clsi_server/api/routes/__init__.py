"""One `APIRouter` for each subject. A new router is listed in `api.app`."""
