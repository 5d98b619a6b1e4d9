helmDefaults:
  atomic: true
  timeout: 300

releases:
  - name: api
    chart: ./chart
  - name: web
    chart: ./chart
    needs: [api]
