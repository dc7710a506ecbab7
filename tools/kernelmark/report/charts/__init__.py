"""One module for each kind of chart. Each makes a Plot, which the page's script or Matplotlib then draws."""
