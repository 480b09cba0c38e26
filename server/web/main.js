// Each module binds its own part of index.html when it is loaded.

import "./adding.js";
import "./asking.js";
import "./checking.js";
import "./history.js";
import "./stored.js";
